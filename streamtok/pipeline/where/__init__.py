"""Tests the rows of an Arrow table against a condition, in SQL or as a pyarrow expression."""
