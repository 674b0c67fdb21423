"""Non-linear least squares for a formula whose shape is given: a user's own form, or a guess at a law."""
