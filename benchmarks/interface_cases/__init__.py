"""The cases of interfaces.py, with a file for each kind of interface."""
