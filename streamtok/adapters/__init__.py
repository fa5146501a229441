"""Turns the functions of `columns` into map functions, with one file for each host library."""
