"""The step that finds benchmark text in rows, and drops or masks it."""
