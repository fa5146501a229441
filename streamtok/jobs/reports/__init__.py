"""Reads a job's output, to check or describe it."""
