"""Writing safely: one command at a time in a folder, whole or not at all, and tables that read back exactly."""
