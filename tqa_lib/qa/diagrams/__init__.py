"""Text boxes, AI2D parse graphs or images, each read into the same type of graph."""
