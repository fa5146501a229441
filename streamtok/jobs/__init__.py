"""Corpus jobs: their spec, plan, steps and exchanges, and the run that carries them out."""
