"""Rounds that regroup the keys of all shards, on any runtime."""
