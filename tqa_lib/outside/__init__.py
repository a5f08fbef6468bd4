"""Studies of outside programs: a command line, run unchanged, becomes a model with rows."""
