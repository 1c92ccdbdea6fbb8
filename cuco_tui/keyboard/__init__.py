"""From what is typed to an action: the table of keys, bursts of them, and pastes."""
