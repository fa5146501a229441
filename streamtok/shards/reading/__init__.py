"""Reads the output of a job: rows, training windows, and where their tokens came from."""
