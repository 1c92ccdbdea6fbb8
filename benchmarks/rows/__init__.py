"""The search on each workload and link, a row at a time. docs/benchmarks.md has the method."""
