"""One diagram graph type, from text boxes, AI2D parse graphs or images."""
