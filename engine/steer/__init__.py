"""What a person can do to a session. The commands and the interface call the same functions.

Each checks its input, changes the store and logs itself in one transaction, and returns a sentence
for the person. So it works with or without an engine, and a running one notices within a tick.
"""
