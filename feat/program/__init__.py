"""Formulas: the node table, expression trees, array genomes and their text."""
