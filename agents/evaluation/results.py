"""What the JSON files of `evaluate`, `tournament`, `exploit` and `benchmark` share."""

RESULTS_VERSION = 1  # changes when a key changes its meaning
