"""From a recipe's text to steps that are bound to an input and an output."""
