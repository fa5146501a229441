"""Text with alignments, frozen Unicode tables and patterns."""
