"""The four kinds of step."""
