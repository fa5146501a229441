"""Functions over batches of rows, and everything that knows about `datasets`."""
