"""Files rendered into a Hub repo."""
