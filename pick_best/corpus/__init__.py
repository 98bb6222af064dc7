"""Reading users' files, and tokenizing them in bulk."""
