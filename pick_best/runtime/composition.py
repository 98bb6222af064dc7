"""All that decides a composite's ids, and the working parts that are built from it on first use.

Only the first pickles, so using a tokenizer never changes its pickle or its hash.
"""

import json
from numbers import Integral
from typing import Any

from tokenizers import AddedToken, Tokenizer
from transformers import PreTrainedTokenizerFast

from .interface.backend import build_backend, fill_backend
from .interface.templates import PostProcessor
from .members.config import MemberConfig, shell
from .members.spec import Spec
from .picking.by_member import MemberPicker
from .picking.by_span import SpanPicker
from .picking.by_text import TextPicker
from .picking.by_word import WordPicker
from .picking.picker import Picker
from .picking.settings import RuleSettings
from .threads import built_once, exclusive
from .vocabulary.decoder import Decoder
from .vocabulary.ids import IdSpace, Vocabulary

MAX_MEMBERS = 128


class Composition:
    """`added` lists the primary's added tokens and the later ones, numbered as the primary would."""

    def __init__(
        self, members: tuple[MemberConfig, ...], rule: RuleSettings, added: list[Spec], template: Spec | None
    ) -> None:
        self.members, self.rule, self.added = members, rule, added
        self._processor = PostProcessor(_state(shell(post_processor=template)))
        self._pickers: dict[tuple[int | None, bool], Picker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        self.follow_backend()
        return Composition, (self.members, self.rule, self.added, self.processor.spec)

    @built_once
    def space(self) -> IdSpace:
        return IdSpace(self.members, self.rule.granularity)

    @built_once
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.space, self.added)

    @built_once
    def decoder(self) -> Decoder:
        return Decoder(self.vocabulary)

    @built_once
    def backend(self) -> Tokenizer:
        return build_backend(self)

    @built_once
    def tokenizers(self) -> list[PreTrainedTokenizerFast]:
        return [member.restore() for member in self.members]

    @property
    def processor(self) -> PostProcessor:
        self.follow_backend()
        return self._processor

    def follow_backend(self) -> None:
        """Scripts change the post-processor, or ask for lower case, by assigning to the backend."""
        if (backend := self.__dict__.get("backend")) is None:
            return
        if backend.pre_tokenizer is not None:
            raise ValueError(
                "A composite's backend takes no pre-tokenizer; set it on each member and compose again."
            )
        if (state := _state(backend)) != self._processor.state:
            self._processor = PostProcessor(state)
        if backend.normalizer is not None:
            first, backend.normalizer = json.loads(backend.normalizer.__getstate__()), None
            self.members = tuple(member.with_normalizer(first) for member in self.members)
            self._forget("space", "vocabulary", "decoder", "tokenizers")

    def _forget(self, *parts: str) -> None:
        self._pickers = {}
        for part in parts:
            self.__dict__.pop(part, None)

    def picker(self, member: int | None, split_special: bool) -> Picker:
        self.follow_backend()
        key = (member, split_special)
        if key not in self._pickers:
            with exclusive(self):
                self._pickers[key] = self._pickers.get(key) or self._new_picker(member, split_special)
        return self._pickers[key]

    def _new_picker(self, member: int | None, split_special: bool) -> Picker:
        numbers = list(range(len(self.members)))
        if member is not None and not (isinstance(member, Integral) and member in numbers):
            raise ValueError(f"There is no member {member!r}; pass a number from 0 to {numbers[-1]}.")
        if member is not None or len(numbers) == 1:
            return MemberPicker(self.decoder, self.rule, member or 0, split_special)
        if self.rule.word:
            return WordPicker(self.vocabulary, self.rule.word, split_special)
        kind = SpanPicker if self.rule.granularity == "span" else TextPicker
        return kind(self.decoder, self.rule, numbers, split_special)

    def added_tokens(self) -> dict[int, AddedToken]:
        composite_id = self.vocabulary.composite_id
        return {
            composite_id(token["id"]): AddedToken(
                **{key: value for key, value in token.items() if key != "id"}
            )
            for token in self.added
        }

    def add_tokens(self, tokens: list[str | AddedToken], special: bool) -> int:
        """As in `tokenizers`, a token that the primary has keeps its id. Returns how many were new or changed."""
        scratch = shell()  # It settles each token's flags.
        (scratch.add_special_tokens if special else scratch.add_tokens)(tokens)
        added, first_foreign = {token["content"]: token for token in self.added}, self.space.starts[1]
        next_id, changed = max([first_foreign - 1, *(token["id"] for token in self.added)]) + 1, 0
        for _, token in sorted(scratch.get_added_tokens_decoder().items()):
            old, entry = added.get(token.content), token.__getstate__()
            index = old["id"] if old else self.space.by_name.get(token.content)
            is_foreign = old is None and index is not None and index >= first_foreign
            if is_foreign and self.space.is_tagged:
                raise ValueError(
                    f"{token.content!r} is the name of another member's token; add a different one."
                )
            if index is None or is_foreign:
                index, next_id = next_id, next_id + 1
            entry = {"id": index, **entry, "special": entry["special"] or bool(old and old["special"])}
            changed += entry != old
            added[token.content] = entry
        if changed:
            self.follow_backend()
            self.added = sorted(added.values(), key=lambda token: token["id"])
            self._forget("vocabulary", "decoder")
            if "backend" in vars(self):  # Somebody may hold it.
                fill_backend(self.backend, self)
        return changed


def _state(tokenizer: Tokenizer) -> bytes | None:
    processor = tokenizer.post_processor
    return None if processor is None else processor.__getstate__()
