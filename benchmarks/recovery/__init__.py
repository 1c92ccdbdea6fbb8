"""Kills, full disks and damage, and whether a session comes through them whole."""
