"""Errors, atomic files, the cache folder and progress. It imports nothing else of this project."""
