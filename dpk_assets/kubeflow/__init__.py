"""Compiles a recipe to a Kubeflow pipeline, and holds what its tasks run."""
