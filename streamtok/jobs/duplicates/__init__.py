"""Drops the exact duplicates of a corpus, in two scans with a sort on disk between them.

The first scan stores a hash of each row's key. Sorting the hashes finds the *copies*: the rows
whose key an earlier row has. The second scan leaves those out, and is otherwise that of any job.
"""
