"""Proves where text may be cut without changing its ids or offsets.

The proof runs backwards from the model. Given the pairs of neighbouring characters between which
all later steps allow a cut, each step says which pairs of its own input it allows. Leaving a pair
out only costs speed. docs/architecture.md has the argument.
"""
