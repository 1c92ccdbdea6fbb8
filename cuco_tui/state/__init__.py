"""What the interface knows of a session, and how that is kept up to date."""
