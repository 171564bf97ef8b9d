"""Measures of the images that a document refers to."""
