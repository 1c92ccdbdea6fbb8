"""What a machine has, and where ranks run on it."""
