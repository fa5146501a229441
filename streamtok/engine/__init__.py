"""Runs a pipeline over text: on the kernel where it can, else on the Python stages."""
