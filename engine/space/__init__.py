"""The design space: directives, and which of them are allowed."""
