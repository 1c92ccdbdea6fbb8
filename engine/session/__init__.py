"""A session: its store, its loop and its git history."""
