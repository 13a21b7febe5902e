"""A result's folder: its files, its checksums, and the migration of older formats."""
