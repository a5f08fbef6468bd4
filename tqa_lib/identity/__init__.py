"""What a result depends on: its code, its settings and the inputs that it was seen to read."""
