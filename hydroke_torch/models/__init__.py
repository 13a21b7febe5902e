"""Water-balance models: the yardsticks."""
