"""Finds a text in the tokens of a job: a prefilter on the ids, then a search of what it leaves."""
