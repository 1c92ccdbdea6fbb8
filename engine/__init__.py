"""The search engine. It never imports the user interface."""
