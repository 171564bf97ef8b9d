"""Conversations for fine-tuning chat models, and prompts for reinforcement learning."""
