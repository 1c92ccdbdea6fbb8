"""A model's part in a session: what it is asked, when, and what becomes of its replies."""
