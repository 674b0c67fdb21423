"""From the archive of a search to the models that users get."""
