"""Programs that judge and time themselves, and files that an evaluator script scores."""
