"""Writes the parts of the manual that come from the code: commands, settings and keys."""
