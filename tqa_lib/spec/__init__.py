"""What models and studies are written against. Needs only the standard library and NumPy."""
