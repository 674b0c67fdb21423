"""The CUDA backend. Importing it touches neither CuPy nor the driver."""
