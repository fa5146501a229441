"""What a job does to its rows, with one file for each step."""
