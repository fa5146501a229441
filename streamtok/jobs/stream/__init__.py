"""`Pipeline.stream`: rows for a trainer, straight from the inputs of a job."""
