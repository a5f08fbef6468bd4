"""A table as text, Markdown, LaTeX, CSV or JSON, and as an export."""
