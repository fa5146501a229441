"""Loads tokenizers, with one file for each kind of source."""
