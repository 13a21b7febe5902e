"""Runs that neuralhydrology made, opened through its own loaders. Only this folder imports it."""
