"""The measuring commands and their cases."""
