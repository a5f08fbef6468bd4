"""From a model's defaults, the rows, `--config` and `--set` to the config that a trial gets."""
