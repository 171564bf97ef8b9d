"""Steps for any kind of document."""
