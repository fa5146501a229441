"""The condition of `where`: parsed from SQL or taken from Arrow, and tested on rows."""
