"""Turns the search's model into tables of bands, for `terms="bands"`."""
