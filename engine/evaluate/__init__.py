"""Building, verifying and measuring a candidate."""
