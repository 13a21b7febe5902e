"""Looking inside any torch module: finding a layer, recording it, changing it."""
