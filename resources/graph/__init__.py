"""A recipe's steps, how they hang together, and their record in the output."""
