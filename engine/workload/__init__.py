"""A workload: its files, its description and its evolve blocks."""
