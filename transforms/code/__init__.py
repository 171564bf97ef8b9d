"""Measures of source code."""
