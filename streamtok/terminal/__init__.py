"""Messages and progress, on standard error."""
