"""Writes and reads the files of each output format."""
