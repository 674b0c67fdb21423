"""The fitted model as plain data, its text and its file."""
