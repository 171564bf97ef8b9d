"""Finds the input files, and gives each its shard."""
