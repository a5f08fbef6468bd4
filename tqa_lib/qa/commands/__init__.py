"""The `tqa` commands that are about questions, lessons and diagrams."""
