"""`cuco report`: what it says, and how that is set as a page or as Markdown."""
