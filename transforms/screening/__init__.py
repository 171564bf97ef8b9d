"""Keeps out what must not be trained on or published: secrets, benchmarks and listed sites."""
