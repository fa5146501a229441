"""What a job does across all its shards, with one file for each exchange."""
