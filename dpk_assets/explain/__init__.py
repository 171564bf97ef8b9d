"""Explains an output from its own files: one document for `dpk why`, and all of them for the report."""
