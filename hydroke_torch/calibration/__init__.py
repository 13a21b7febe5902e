"""Fitting a water-balance model: search space, objective, pygad and refinement."""
