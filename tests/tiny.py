"""Tiny tokenizers of each family, built offline. Each call gives a new object with the same ids."""

import json
from collections import Counter
from functools import cache

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

TEXTS = {
    "en": "Hello world! The quick brown fox jumps over the lazy dog. This is a test of the tokenizer, "
    "and the other thing that they said was there.\n    def main():\n        return 12 + 345\n",
    "fr": "Bonjour tout le monde ! Le café est très bon, et les élèves étaient déjà là. "
    "Nous aimons la langue française.\n",
    "nl": "Hallo wereld! De snelle bruine vos springt over de luie hond. Het is een mooie dag, "
    "en wij gaan naar het strand.\n",
    "hi": "नमस्ते दुनिया। यह एक परीक्षण है। भारत एक विशाल देश है।\n",
    "zh": "你好，世界。这是一个测试。我们喜欢中文。😀\n",
}
CHAT_TEMPLATE = (
    "{% for m in messages %}<|user|>{{ m.role }}\n{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}<|end|>{% endgeneration %}{% else %}{{ m.content }}<|end|>{% endif %}{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<|user|>assistant\n{% endif %}"
)


def byte_level(*languages, nfc=False, add_prefix_space=False, chat=False):
    """GPT-2's style. With `nfc`, NeoX's: NFC, and added tokens for runs of spaces."""
    backend = Tokenizer.from_str(_trained_bpe(languages or ("en",), True))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    backend.post_processor = processors.ByteLevel(trim_offsets=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|end|>", "<|user|>"])
    if nfc:
        backend.normalizer = normalizers.NFC()
        backend.add_tokens(["     ", "  "])
    return _wrap(
        backend,
        eos_token="<|end|>",
        bos_token="<|end|>",
        add_prefix_space=add_prefix_space,
        chat_template=CHAT_TEMPLATE if chat else None,
    )


def sentencepiece_bpe(*languages, legacy=False):
    """Llama 2's style: byte fallback and a dummy prefix, which `legacy` adds in the normalizer."""
    trained = json.loads(_trained_bpe(languages or ("en",), False))["model"]
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *trained["vocab"]]
    merges = [tuple(merge) for merge in trained["merges"]]
    backend = Tokenizer(
        models.BPE(_ids(pieces), merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    if legacy:
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    backend.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    return _wrap(backend, unk_token="<unk>", bos_token="<s>", eos_token="</s>")


def unigram(*languages):
    """T5's style: NFKC, whitespace collapsed, and an unknown token."""
    pieces = json.loads(_trained_bpe(languages or ("en",), False))["model"]["vocab"]
    scored = [(piece, -5 - rank / 50) for piece, rank in pieces.items() if "\n" not in piece]
    special = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), ("<s>", 0.0)]
    backend = Tokenizer(models.Unigram(special + scored, unk_id=2))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    backend.decoder = decoders.Metaspace()
    backend.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    return _wrap(backend, pad_token="<pad>", eos_token="</s>", unk_token="<unk>", bos_token="<s>")


def wordpiece(*languages, lowercase=True):
    """BERT's style."""
    normalizer, splitter = normalizers.BertNormalizer(lowercase=lowercase), pre_tokenizers.BertPreTokenizer()
    text = normalizer.normalize_str(" ".join(TEXTS[language] for language in languages or ("en",)))
    words = Counter(word for word, _ in splitter.pre_tokenize_str(text))
    letters = sorted(set("".join(words)))
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    pieces = [*special.values(), *letters, *(f"##{letter}" for letter in letters), *words, "##ing"]
    backend = Tokenizer(models.WordPiece(_ids(pieces), unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer, backend.decoder = normalizer, splitter, decoders.WordPiece()
    backend.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 2), ("[SEP]", 3)]
    )
    return _wrap(backend, model_input_names=["input_ids", "token_type_ids", "attention_mask"], **special)


@cache
def _trained_bpe(languages, on_bytes):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(False) if on_bytes else pre_tokenizers.Metaspace()
    alphabet = pre_tokenizers.ByteLevel.alphabet() if on_bytes else []
    size = len(alphabet) + 140 * len(languages)
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([TEXTS[language] for language in languages], trainer)
    return backend.to_str()


def _ids(pieces):
    return {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}


def _wrap(backend, **settings):
    settings.setdefault("model_input_names", ["input_ids", "attention_mask"])
    return PreTrainedTokenizerFast(tokenizer_object=backend, **settings)
