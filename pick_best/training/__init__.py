"""Let a model teach the rows of its new tokens, with every old weight frozen."""

from .. import embeddings  # noqa: F401  Without torch, this names the extra to install.
