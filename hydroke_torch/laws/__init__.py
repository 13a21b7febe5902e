"""The laws of water: changes to the weather whose effect on any river is known. `rules.py` has every threshold."""
