"""Each measure of speed beside its baseline, in one run. docs/speed.md has the results."""
