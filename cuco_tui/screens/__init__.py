"""The interface's pages and dialogs."""
