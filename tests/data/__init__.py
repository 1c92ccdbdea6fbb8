"""Programs, replies and stores that the tests read."""
