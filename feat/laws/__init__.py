"""The structure of a law, found on the host from a few thousand rows."""
