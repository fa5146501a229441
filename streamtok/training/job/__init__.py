"""Training over files, datasets and streams, with the counting done in worker processes."""
