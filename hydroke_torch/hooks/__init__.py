"""Looking inside any torch module: finding a layer, recording its units, and holding one still."""
