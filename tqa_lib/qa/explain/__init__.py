"""A prediction and its evidence as one self-contained HTML page."""
