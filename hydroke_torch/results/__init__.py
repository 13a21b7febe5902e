"""The frozen results of the public calls."""
