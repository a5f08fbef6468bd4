"""GenNet."""
