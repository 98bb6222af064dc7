"""Record what saved composites answer across the interface, and save them again. Needs only transformers.

python survey.py OUTPUT FOLDER...
"""

import copy
import json
import pickle
import sys
from pathlib import Path

import transformers
from tokenizers.decoders import DecodeStream

TEXTS = [
    "Hello world! Nous aimons la langue française.",
    "भारत एक विशाल देश है।",
    "我们喜欢中文 🦊",
    "de luie hond <s>",
    "",
]
CHAT = [{"role": "user", "content": TEXTS[0]}, {"role": "assistant", "content": TEXTS[1]}]
EVERYTHING = {
    f"return_{name}": True for name in ("offsets_mapping", "special_tokens_mask", "token_type_ids", "length")
}
SETTINGS = [
    "padding_side",
    "truncation_side",
    "model_max_length",
    "model_input_names",
    "vocab_size",
    "is_fast",
]


def encoding(tok):
    batch = tok(TEXTS, **EVERYTHING)
    windows = tok(
        "the dog",
        TEXTS[0] * 3,
        truncation="only_second",
        max_length=20,
        stride=4,
        return_overflowing_tokens=True,
    )
    words = tok([text.split() for text in TEXTS[:2]], is_split_into_words=True, padding=True)
    return {
        "batch": [dict(batch), batch.word_ids(0), batch.tokens(1), batch.char_to_token(1, 5)],
        "single": [dict(tok(TEXTS[0], **EVERYTHING)), tok.encode(TEXTS[1]), tok.tokenize(TEXTS[2])],
        "pairs": dict(
            tok(TEXTS[:2], TEXTS[2:4], truncation=True, max_length=12, padding="max_length", **EVERYTHING)
        ),
        "windows": [dict(windows), windows.sequence_ids(1)],
        "words": [dict(words), words.word_ids(1), dict(tok(TEXTS[1].split(), is_split_into_words=True))],
        "arrays": [
            tok(texts, padding=True, return_tensors="np").input_ids.tolist() for texts in (TEXTS, TEXTS[0])
        ],
        "target": dict(tok(TEXTS[0], text_target=TEXTS[1])),
        "pad": dict(tok.pad([tok(text) for text in TEXTS], pad_to_multiple_of=8)),
        "split": [tok.encode(tok.pad_token, split_special_tokens=split) for split in (False, True)],
        "pinned": [
            tok(TEXTS, member=1).input_ids,
            tok.encode(TEXTS[0], member=1),
            tok.tokenize(TEXTS[0], member=1),
        ],
        "flat": [part.tolist() for part in tok.encode_flat(TEXTS)],
        "chat": tok.chat_template
        and dict(tok.apply_chat_template(CHAT, return_dict=True, return_assistant_tokens_mask=True)),
    }


def decoding(tok):
    rows, stream = tok(TEXTS).input_ids, DecodeStream()
    names = tok.convert_ids_to_tokens(rows[0])
    return {
        "decode": [
            tok.batch_decode(rows),
            tok.batch_decode(rows, skip_special_tokens=True),
            tok.decode(rows[0][1]),
        ],
        "names": [names, tok.convert_tokens_to_ids(names), tok.convert_tokens_to_string(names)],
        "stream": [stream.step(tok.backend_tokenizer, index) for index in rows[2]],
        "mask": tok.get_special_tokens_mask(rows[0], already_has_special_tokens=True),
    }


def survey(tok):
    grown = copy.deepcopy(tok)
    grown.add_tokens(["aimons la"])
    grown.add_special_tokens({"pad_token": "<new pad>", "additional_special_tokens": ["<tool>"]})
    return {
        **encoding(tok),
        **decoding(tok),
        "settings": [getattr(tok, name) for name in SETTINGS],
        "vocabulary": [len(tok), tok.get_vocab(), tok.get_added_vocab(), sorted(tok.all_special_tokens)],
        "named": {key: name for key, name in tok.special_tokens_map.items() if isinstance(name, str)},
        "members": [member.encode(TEXTS[0]) for member in tok.tokenizers],
        "pickled": pickle.loads(pickle.dumps(tok))(TEXTS).input_ids,
        "grown": [len(grown), grown([TEXTS[0], "<tool>"], padding=True).input_ids],
        "fingerprint": tok.fingerprint(),
    }


def recomposed(tok):
    return type(tok)(tok.tokenizers[::-1], pad_token="<pad>", additional_special_tokens=["<extra>"])


if __name__ == "__main__":
    output, *folders = map(Path, sys.argv[1:])
    report = {"version": transformers.__version__}
    for folder in folders:
        loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
        for name, each in ((folder.name, loaded), (f"{folder.name}-recomposed", recomposed(loaded))):
            report[name] = survey(each)
            each.save_pretrained(output / name)
    (output / "report.json").write_text(json.dumps(report))
