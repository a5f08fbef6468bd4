"""From `--data` to typed lessons, with their splits, scoring and baselines."""
