"""What a running engine does: it plans candidates, and puts them through its benches."""
