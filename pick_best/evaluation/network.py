"""Run any decoder or encoder from ids to hidden states, without computing logits."""

from collections.abc import Sequence

import torch
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerFast

from .hardware import autocast
from .head import Head

Ids = Sequence[Sequence[int]]

# Powers of two are exact in any precision. A soft cap leaves the small logit almost unchanged, and turns the
# huge one into the cap itself.
_SMALL_LOGIT, _HUGE_LOGIT = 2.0**-4, 2.0**14


class Network:
    """Runs a model inside `running_on`. `head` is None if the model does not predict the next token."""

    def __init__(self, model: PreTrainedModel) -> None:
        check_kind(model)
        self.model, self.device = model, model.device
        config = model.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or 0
        # RoBERTa's first two positions are not for text.
        self.context = positions - 2 if positions > 2 else 2048
        self.head: Head | None = None
        try:
            with torch.no_grad():
                self.head = self._find_head()
                self.states([[1, 2]])
        except (TypeError, ValueError, AttributeError) as error:
            raise _unsupported(model, f"cannot be run on text alone: {error}") from error

    def states(self, rows: Ids, *, mixed_precision: bool = False) -> torch.Tensor:
        """Return the last hidden states in float32, padded on the right. In a decoder, they are the input of `head`.

        `mixed_precision` is for training only, because bfloat16 raises the loss of some models by a tenth.
        """
        precision = autocast(self.device, enabled=mixed_precision and self.model.dtype == torch.float32)
        longest = max(map(len, rows))
        ids = torch.tensor([[*row, *[0] * (longest - len(row))] for row in rows], device=self.device)
        lengths = torch.tensor(list(map(len, rows)), device=self.device)
        mask = (torch.arange(longest, device=self.device) < lengths[:, None]).long()
        if self.head is None:
            with precision:
                return self.model.base_model(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        read = []

        def intercept(_: torch.nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
            read.append(given[0])
            return given[0][:, :0]

        with self.head.layer.register_forward_pre_hook(intercept), precision:
            self.model(input_ids=ids, attention_mask=mask, use_cache=False)
        return read[0].float()

    def sample(self, prompts: Ids, tokens: int, *, top_k: int = 50) -> list[list[int]]:
        """Sample `tokens` ids after each of `prompts`, which have equal lengths. The generation config is ignored."""
        ids = torch.tensor(prompts, device=self.device)
        own, self.model.generation_config = self.model.generation_config, GenerationConfig()
        try:
            written = self.model.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                do_sample=True,
                top_k=top_k,
                max_new_tokens=min(tokens, self.context - ids.shape[1]),
                eos_token_id=None,
                pad_token_id=None,
            )
        except RuntimeError as error:
            if "probability tensor" not in str(error):
                raise
            raise not_finite("The model's output") from error
        finally:
            self.model.generation_config = own
        return written[:, ids.shape[1] :].tolist()

    def _find_head(self) -> Head | None:
        """Find the scale and the cap of the logits by running the model, so no list of architectures is needed."""
        layer = self.model.get_output_embeddings()
        if not isinstance(layer, torch.nn.Linear) or not self.model.can_generate():
            return None
        ids = torch.tensor([[1, 2, 3], [1, 2, 4]], device=self.device)

        def logits() -> torch.Tensor:
            return self.model(
                input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False
            ).logits.float()

        def final_logit(raw: float) -> float:
            with layer.register_forward_hook(lambda _, __, output: torch.full_like(output, raw)):
                return logits()[0, 0, 0].item()

        first, second = logits()[:, :2]
        if (first - second).abs().max() > 0.01 * first.std():  # It sees later tokens, so it is an encoder.
            return None
        scale, limit = final_logit(_SMALL_LOGIT) / _SMALL_LOGIT, final_logit(_HUGE_LOGIT)
        return Head(layer, scale, limit if limit < scale * _HUGE_LOGIT / 2 else None)


def check_kind(model: PreTrainedModel) -> None:
    if model.config.is_encoder_decoder:
        raise _unsupported(model, "has both an encoder and a decoder")
    if model.main_input_name != "input_ids":
        raise _unsupported(model, "does not read text")


def surrounding_special_ids(tokenizer: PreTrainedTokenizerFast) -> tuple[list[int], list[int]]:
    """Return the special ids that the tokenizer puts before a text, and those that it puts after."""
    encoding = tokenizer("a", return_special_tokens_mask=True)
    start = encoding["input_ids"][: [*encoding["special_tokens_mask"], 0].index(0)]
    return start, tokenizer.encode("")[len(start) :]


def document_start(tokenizer: PreTrainedTokenizerFast) -> list[int]:
    """Return the ids that a decoder reads before a text, so that the text's first token is predicted too."""
    separators = [index for index in (tokenizer.bos_token_id, tokenizer.eos_token_id) if index is not None]
    return (
        surrounding_special_ids(tokenizer)[0]
        or separators[:1]
        or tokenizer.encode("\n", add_special_tokens=False)
    )


def not_finite(subject: str) -> ValueError:
    return ValueError(
        f"{subject} is not finite. Either the weights are damaged, or float16 overflows: check that the "
        "original model runs, and load it in float32 or bfloat16."
    )


def _unsupported(model: PreTrainedModel, reason: str) -> ValueError:
    return ValueError(
        f"A {type(model).__name__} {reason:.160}. Only text decoders and encoders can be trained or evaluated; "
        "`adapt` takes this model without --corpus, and then you can fine-tune and measure it on its own task."
    )
