"""What the store experiments and the laws run on: a scenario, and networks, models and functions as simulators."""
