"""Train the embedding rows of new tokens by self-distillation, with every old weight frozen."""

from .. import embeddings  # noqa: F401  Without torch, this import says which extra to install.
