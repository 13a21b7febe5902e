"""The public calls that make a result, each in a file of its name. `study.py` tells the whole story."""
