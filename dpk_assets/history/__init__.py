"""What is kept of earlier runs, outside the output, for Dagster to show. None of it loads Dagster."""
