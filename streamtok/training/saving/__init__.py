"""Writes a trained or pruned tokenizer: as a file or a folder, and with a map to the old ids."""
