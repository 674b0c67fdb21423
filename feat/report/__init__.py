"""The HTML report, and the scores and baselines that it shows."""
