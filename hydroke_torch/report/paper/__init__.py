"""Material for a paper: figures, a table, a methods paragraph and its references."""
