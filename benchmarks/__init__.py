"""Measurements of speed and memory. Each is a module to run: `python -m benchmarks.peers --help`."""
