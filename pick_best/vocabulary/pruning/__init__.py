"""Choose the tokens that stay in a smaller vocabulary, and remove the others."""
