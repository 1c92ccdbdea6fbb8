"""Feeds damaged and outsize text to every parser of ours. See docs/limits.md."""
