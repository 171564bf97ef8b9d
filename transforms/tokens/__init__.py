"""Tokens, and the files that trainers open."""
