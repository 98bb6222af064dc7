"""The saved folder and its files."""
