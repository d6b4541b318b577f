"""Reading, validating, merging and measuring the rows of a table."""
