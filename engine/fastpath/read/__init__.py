"""Reads a source, and follows its host code to find how data flows."""
