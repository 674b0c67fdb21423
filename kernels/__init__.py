"""CUDA sources, shipped as package data and compiled by NVRTC at first use."""
