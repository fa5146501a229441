"""Names the columns of nulls that tell a step that its batch is from JSON or from CSV.

The mark is a column, not metadata, so that batches of different formats are never joined.
"""

FROM_JSON = "\0from json"
FROM_CSV = "\0from csv"

# By `InputFile.kind`.
MARKS = {"jsonl": FROM_JSON, "csv": FROM_CSV, "tsv": FROM_CSV}
