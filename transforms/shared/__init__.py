"""What the transforms of several subjects use. It holds no transform."""
