"""Record how a tokenizer encodes some texts. Run as a script, it loads a folder without pick_best."""

import hashlib
import json
import sys
from typing import Any


def observe(tokenizer: Any, texts: list[str]) -> dict[str, Any]:
    """Return the values that must not change in an upload. This turns off BPE dropout, so pass a copy."""
    if not hasattr(tokenizer, "encode_flat") and getattr(tokenizer.backend_tokenizer.model, "dropout", None):
        tokenizer.backend_tokenizer.model.dropout = None
    vocabulary = json.dumps(sorted(tokenizer.get_vocab().items()))
    roles = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")
    return {
        "ids": tokenizer(texts, verbose=False)["input_ids"],
        "ids for a pair": tokenizer(texts[0], texts[1], verbose=False)["input_ids"],
        "tokens in its vocabulary": hashlib.sha256(vocabulary.encode()).hexdigest(),
        "special tokens": [getattr(tokenizer, f"{role}_token_id") for role in roles],
    }


if __name__ == "__main__":
    # Someone who downloads the repo may not have pick_best. Blocking torch only saves time.
    sys.modules.update(dict.fromkeys(["pick_best", "torch"]))  # type: ignore[arg-type]
    from transformers import AutoTokenizer

    job = json.load(sys.stdin)
    loaded = AutoTokenizer.from_pretrained(job["folder"], **job["options"])
    print("\n" + json.dumps(observe(loaded, job["texts"])))
