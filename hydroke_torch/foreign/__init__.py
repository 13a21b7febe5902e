"""Runs that neuralhydrology made, opened through its own loaders."""
