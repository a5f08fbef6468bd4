"""Files in, typed lessons out."""
