"""Where work runs and data lives: the runtimes and the shard store."""
