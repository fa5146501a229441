"""The algorithms that learn a model from word counts."""
