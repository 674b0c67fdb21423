"""One population: select, vary, survive."""
