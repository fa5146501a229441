"""Word counts in, a model out."""
