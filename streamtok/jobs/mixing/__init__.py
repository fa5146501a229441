"""Mixes finished jobs by weight: a job whose inputs are the shards of others."""
