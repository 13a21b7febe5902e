"""What the store experiments and the laws of water both run on: a record of weather, and the models under test."""
