"""The search: populations, their variation and survival, and the growth of a model in blocks."""
