"""Text into words, vectors, retrieved paragraphs and graphs."""
