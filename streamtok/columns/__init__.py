"""Arrow in, Arrow out: encoding and packing. Knows no host library."""
