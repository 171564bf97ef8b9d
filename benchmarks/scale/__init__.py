"""How time and memory grow with the size and the shape of the input."""
