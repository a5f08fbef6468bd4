"""The workspace: its records, its formats, and queries over them."""
