"""Measures and clean-ups of prose."""
