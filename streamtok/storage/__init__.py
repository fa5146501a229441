"""Local and remote files: addresses, atomic writes and locks."""
