"""A build system for LLM training data."""
