"""Figures of a table or a search."""
