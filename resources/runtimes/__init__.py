"""Ways to run a function over tasks in other processes."""
