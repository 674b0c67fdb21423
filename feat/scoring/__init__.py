"""Losses, the linear fit, and the one score that judges whole models."""
