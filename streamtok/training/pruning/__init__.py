"""Removes from a vocabulary the tokens that a corpus needs least."""
