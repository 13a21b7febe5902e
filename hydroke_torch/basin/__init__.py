"""A basin's daily record: its checks, units, evaporation and periods. `readers/` makes one from files."""
