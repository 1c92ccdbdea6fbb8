"""Studies of one candidate: its timeline, and what each of its choices is worth."""
