"""The start screen, the main screen, and the layers that it shares with every page."""
