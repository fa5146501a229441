"""Text with alignments, frozen Unicode tables, patterns, and the bases of the stages on text."""
