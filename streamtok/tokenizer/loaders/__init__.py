"""Where tokenizers come from, with one file for each kind of source."""
