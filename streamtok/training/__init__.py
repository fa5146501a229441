"""Training: word counts, the algorithms that learn from them, and the job that counts a corpus."""
