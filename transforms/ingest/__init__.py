"""Sources: input files in, documents out."""
