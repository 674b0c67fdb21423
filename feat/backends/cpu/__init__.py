"""The CPU backend, on Numba."""
