"""A session's life: its start, its engine's process, its end and its resumption."""
