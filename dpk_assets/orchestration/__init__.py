"""The Dagster layer: a pipeline as assets, checks, jobs, sensors and a schedule."""
