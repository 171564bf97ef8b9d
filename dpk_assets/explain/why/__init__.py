"""`dpk why`: what became of one document."""
