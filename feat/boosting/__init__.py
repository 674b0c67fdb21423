"""Features for another model: those that its trees lack, each confirmed by fitting it."""
