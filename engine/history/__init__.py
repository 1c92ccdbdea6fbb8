"""A session's lineage, written to git from its store."""
