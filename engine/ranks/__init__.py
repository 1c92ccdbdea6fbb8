"""Runs the harness as one process for each rank, on the hosts that a launcher gives."""
