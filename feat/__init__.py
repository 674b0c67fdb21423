"""Short formulas that predict well."""
