"""Publishing a tokenizer, and the model beside it, to the Hugging Face Hub."""

from .publish import Pushed, push

__all__ = ["Pushed", "push"]
