"""A session's store, and what can be read from it."""
