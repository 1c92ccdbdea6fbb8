"""Starting a workload from a program of one's own, or from a bundled one."""
