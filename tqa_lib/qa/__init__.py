"""Question answering: its data sets, text and diagram processing, predictions and commands."""
