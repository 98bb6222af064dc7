"""Templates for the files that `push` writes to a Hub repo."""
