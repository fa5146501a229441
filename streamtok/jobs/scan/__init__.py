"""The one loop over a corpus: a `Source` gives rows, operators change them, a `Sink` takes them."""
