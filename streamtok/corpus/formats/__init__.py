"""Reads each kind of input as blocks of Arrow rows."""
