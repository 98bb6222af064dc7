"""The tokenizer class."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import AddedToken, processors
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from .interface.decoding import DecodingMethods
from .interface.encoding import EncodingMethods
from .interface.explanation import Explanation, explain_text
from .interface.options import Loading, resolve_arguments
from .members.config import MemberConfig, settings_of
from .members.sources import Source
from .picking.batch import InputError, TextBatch
from .ragged import Array
from .storage.bundle import bundle_bytes, write_composite
from .storage.files import BUNDLE_FILE
from .storage.folder import staged


def _added_tokens_in(value: Any) -> list[AddedToken]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [token for item in items for token in _added_tokens_in(item)]
    return [value] if isinstance(value, AddedToken) else []


class PickBestTokenizer(EncodingMethods, DecodingMethods):
    """Hold several tokenizers, and encode each word with the one that needs the fewest tokens for its language.

    >>> tok = PickBestTokenizer(["openai-community/gpt2", "FacebookAI/xlm-roberta-base"])
    >>> [tok.decode([index]) for index in tok.encode("Hello दुनिया")]
    ['Hello', ' दुनिया']

    Args:
        tokenizers: The members, as Hub ids, folders or loaded tokenizers. The first is the primary: its ids,
            special tokens, template and settings become the composite's.
        granularity: "word", the default, keeps the primary's tokens, and lets another member encode a word
            in text that it is clearly better at. "span" takes the fewest tokens between any two boundaries
            that all members share, and "text" takes the shortest encoding of the whole text.
        fidelity: "strict", the default, never loses more than the primary does. "normalized" accepts each
            member's own normalization, and "any" goes by length alone. These two imply granularity "text".
        kwargs: Settings such as `pad_token`, and loading options such as `add_prefix_space`.
    """

    vocab_files_names = {"bundle_file": BUNDLE_FILE}  # noqa: RUF012
    slow_tokenizer_class = None

    def __init__(
        self,
        tokenizers: Sequence[Source | MemberConfig] | None = None,
        *,
        granularity: str | None = None,
        fidelity: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.composition, settings = resolve_arguments(tokenizers, granularity, fidelity, kwargs)
        ends = {key: settings.pop(key) for key in ("add_bos_token", "add_eos_token") if key in settings}
        self.add_prefix_space = settings.get("add_prefix_space", False)
        # The class in between would only set up a backend, and this one's is built when first needed.
        PreTrainedTokenizerBase.__init__(self, **settings)
        self.backend = "tokenizers"
        names = [member.name for member in self.composition.members]
        self.init_kwargs.update(tokenizers=names, granularity=self.granularity, fidelity=self.fidelity)
        present = {token["content"] for token in self.composition.added}
        given = {token.content: token for token in _added_tokens_in(settings)}
        self.add_tokens(
            [given.get(name, name) for name in self.all_special_tokens if name not in present], True
        )
        for key, wanted in ends.items():
            setattr(self, key, wanted)

    def __getstate__(self) -> dict[str, Any]:
        """Without transformers' note of the warnings that it gave, so that use never changes a pickle."""
        return {**vars(self), "deprecation_warnings": {}}

    @property
    def granularity(self) -> str:
        return self.composition.rule.granularity

    @property
    def fidelity(self) -> str:
        return self.composition.rule.fidelity

    @property
    def tokenizers(self) -> list[PreTrainedTokenizerFast]:
        """The members. They are copies: changing one does not change the composite."""
        return list(self.composition.tokenizers)

    @property
    def tokenizers_offsets(self) -> list[int]:
        """The first id that each member brought. Under "text" granularity, add it to the member's own ids."""
        return self.composition.space.starts[:-1]

    def id_ranges(self) -> list[tuple[str, range]]:
        """Each member's name and the ids that it brought. Tokens added later come after all of them."""
        starts = self.composition.space.starts
        return [(m.name, range(starts[i], starts[i + 1])) for i, m in enumerate(self.composition.members)]

    def token_bytes(self) -> list[bytes | None]:
        """The bytes that each id stands for; None for special and unknown tokens."""
        return list(self.composition.vocabulary.bytes)

    def fingerprint(self) -> str:
        """A SHA-256 of all that decides the ids. Saving, loading and use do not change it."""
        return hashlib.sha256(bundle_bytes(self.composition) + bytes([self.split_special_tokens])).hexdigest()

    def encode_flat(
        self, texts: Iterable[str], *, add_special_tokens: bool = True, member: int | None = None
    ) -> tuple[Array, Array]:
        """`(ids, offsets)` as uint32 and int64 arrays; text `i` has `ids[offsets[i]:offsets[i + 1]]`."""
        batch = [texts] if isinstance(texts, str) else list(texts)
        if not all(isinstance(text, str) for text in batch):
            wrong = next(text for text in batch if not isinstance(text, str))
            raise InputError(f"Cannot encode {wrong!r:.80}; encode_flat takes a list of strings.")
        ids, offsets = self.composition.picker(member, self.split_special_tokens).encode(TextBatch(batch))
        before, after = self._ends(add_special_tokens)
        if before or after:
            places = np.stack([offsets[:-1]] * len(before) + [offsets[1:]] * len(after), axis=1)
            ids = np.insert(ids, places.ravel(), np.tile(before + after, len(batch)))
            offsets = offsets + (len(before) + len(after)) * np.arange(len(offsets))
        return ids, offsets

    def explain(self, text: str) -> Explanation:
        """Each member's count, where it qualified, and who won what. The post-processor's tokens are left out."""
        if not isinstance(text, str):
            raise InputError(f"Cannot explain {text!r:.80}; pass one string.")
        return explain_text(self.composition.picker(None, self.split_special_tokens), text)

    def _ends(self, add_special_tokens: bool) -> tuple[list[int], list[int]]:
        ids = self.composition.processor.templates[1, add_special_tokens].columns["input_ids"]
        return ids.before, ids.after

    @property
    def add_bos_token(self) -> bool:
        return self._ends(True)[0][:1] == [self.bos_token_id]

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_ends(wanted, self.add_eos_token)

    @property
    def add_eos_token(self) -> bool:
        return self._ends(True)[1][-1:] == [self.eos_token_id]

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_ends(self.add_bos_token, wanted)

    def _set_ends(self, bos: bool, eos: bool) -> None:
        bos, eos = bos and self.bos_token is not None, eos and self.eos_token is not None
        if (bos, eos) != (self.add_bos_token, self.add_eos_token):
            single = [self.bos_token] * bos + ["$A"] + [self.eos_token] * eos
            pair = single + [f"{'$B' if part == '$A' else part}:1" for part in single]
            tokens = [
                (name, self.convert_tokens_to_ids(name)) for name in dict.fromkeys(single) if name != "$A"
            ]
            self._tokenizer.post_processor = processors.TemplateProcessing(single, pair, tokens)

    def save_pretrained(
        self,
        save_directory: "str | os.PathLike[str]",
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Write a folder that loads on its own. It replaces an older tokenizer there, and nothing else."""
        if filename_prefix or legacy_format:
            raise ValueError(
                "A composite has one format and fixed file names; drop legacy_format and filename_prefix."
            )
        as_files = kwargs.pop("save_jinja_files", True)
        settings = settings_of(self)
        if processor_class := getattr(self, "_processor_class", None):
            settings["processor_class"] = processor_class
        with staged(save_directory) as stage:
            settings, _ = self.save_chat_templates(stage, settings, None, as_files)
            write_composite(stage, self.composition, settings)
            files = sorted(path.relative_to(stage) for path in stage.rglob("*") if path.is_file())
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", Path(save_directory).name), **kwargs)
        return tuple(os.path.join(save_directory, file) for file in files)

    @classmethod
    def _from_pretrained(cls, files: dict[str, str | None], *args: Any, **kwargs: Any) -> Any:
        """The last step at which the caller's options are apart from the config's."""
        for_members = ("cache_dir", "local_files_only", "token", "trust_remote_code")
        fetching = {key: kwargs[key] for key in for_members if kwargs.get(key) is not None}
        kwargs["pick_best_loading"] = Loading(files.get("bundle_file"), fetching)
        return super()._from_pretrained(files, *args, **kwargs)

    @classmethod
    def convert_to_native_format(cls, **kwargs: Any) -> dict[str, Any]:
        """Stock classes read their vocabulary here, from whatever files of an older tokenizer they find."""
        return kwargs

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "A composite has no one vocabulary to retrain; make a member with `pick-best train` or "
            "`pick_best.train(tok.tokenizers[0], corpus, vocab_size=...)`, and compose it."
        )
