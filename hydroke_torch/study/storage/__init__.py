"""Results to files and back. Tables are CSV, weights plain arrays and the rest JSON. Nothing is pickled."""
