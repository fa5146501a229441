"""Cuts texts into chunks of a bounded number of tokens."""
