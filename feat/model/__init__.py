"""The fitted model, how its numbers are found, and its file."""
