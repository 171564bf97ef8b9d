"""Quality rules and classifiers for web text."""
