"""Asking a model, and turning its replies into code."""
