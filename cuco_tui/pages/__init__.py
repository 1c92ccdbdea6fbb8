"""The pages that are a key away from the main screen."""
