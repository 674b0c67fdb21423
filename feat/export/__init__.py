"""Ways for a model to leave Python: a module for each format."""
