"""Counts words within a memory budget, and stores the counts."""
