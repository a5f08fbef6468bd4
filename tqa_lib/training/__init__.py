"""The one epoch loop, and what it needs. Imports nothing but torch and NumPy."""
