"""Running programs that are not trusted, and leaving none behind."""
