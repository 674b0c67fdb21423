"""What a reviewer asks of a fitted model: effects, estimates with their errors, and intervals."""
