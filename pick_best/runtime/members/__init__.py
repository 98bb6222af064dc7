"""One member of a composite: its config, its engines, and the bytes of its tokens."""
