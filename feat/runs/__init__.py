"""Where a search runs and for how long: islands, clusters, checkpoints, the clock and interrupts."""
