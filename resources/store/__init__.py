"""The output folder: where things lie, how they get there, and how they are read."""
