"""Rounds of evolution, and the growth of the model between them."""
