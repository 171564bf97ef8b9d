"""The file formats of the `documents` source, and the one schema that their rows share."""
