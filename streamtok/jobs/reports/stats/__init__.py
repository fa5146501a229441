"""What a job's output holds: documents, tokens, lengths and the use of the vocabulary."""
