"""The process of its own in which each job runs: a fork of the script, or a replay of it."""
