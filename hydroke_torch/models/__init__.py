"""Water-balance models (AWBM, GR4J, HBV or a user's own), which are the yardsticks for a network."""
