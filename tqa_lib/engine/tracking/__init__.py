"""Copying the workspace to MLflow, one way."""
