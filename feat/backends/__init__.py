"""Evaluators that fit and tune whole populations, on a GPU or on the CPU."""
