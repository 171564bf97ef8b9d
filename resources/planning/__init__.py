"""What each piece of work follows from, and so what is stale."""
