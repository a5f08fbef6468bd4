"""Words, vectors, retrieval and dependency graphs."""
