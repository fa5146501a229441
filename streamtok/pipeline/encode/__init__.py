"""Encodes texts, pairs, completions and lists of words."""
