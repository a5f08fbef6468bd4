"""Tuning each row of a study with a search of its own, before the rows are compared."""
