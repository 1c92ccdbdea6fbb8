"""Explains a candidate by undoing one of its choices at a time."""
