"""Removal of exact and near duplicates across the corpus."""
