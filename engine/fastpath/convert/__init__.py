"""Converts a marked program to device-side communication, by rule."""
