"""From an experiment's name and overrides to a checked plan of stages."""
