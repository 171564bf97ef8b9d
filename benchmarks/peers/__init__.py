"""dpk-assets against Data Prep Kit, datatrove and Data-Juicer, on the same work."""

WORKERS = 2
WARM_UP_MEGABYTES = 1
"""Every program first does its work on this much, unmeasured, to fill its bytecode and kernel caches."""
