"""Encoding and training over files: the plan, readers, writers, manifest and executors."""
