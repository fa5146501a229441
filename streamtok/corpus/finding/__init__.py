"""Decides which of the named files are data, and of which split."""
