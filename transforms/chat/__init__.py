"""Prompts for reinforcement learning on chat models."""
