"""Compares tokenizers on groups of text."""
