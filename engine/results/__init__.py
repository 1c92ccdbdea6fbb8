"""Using a session's result: its reference in git, bisecting it, and exporting it."""
