"""The questions that the interface asks, over the screen that it was showing."""
