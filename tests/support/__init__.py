"""Stand-ins, servers and drivers that tests share."""
