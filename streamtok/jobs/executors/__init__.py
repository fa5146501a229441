"""Where tasks run: in a pool of processes, or on Ray."""
