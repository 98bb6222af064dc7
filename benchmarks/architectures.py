"""Adapt a tiny random model of each text architecture in transformers, and judge the saved result.

python benchmarks/architectures.py [MODEL_TYPE...]

Each model is adapted to an extended and to a pruned tokenizer, saved, and loaded again. The judge shares
no code with `adapt`'s own check. It needs no data folder and downloads nothing.
"""

import copy
import os
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"  # A few default configs name files on the Hub.

import torch
import transformers as tf
from tiny_models import ID_KEY, architectures, tiny_models

from pick_best import adapt_model, extend, prune

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import tiny

TEXT = "<|end|>the other thing that they said<|end|>"


def tokenizers():
    """Special tokens come last, as in most recent models, so that pruning moves them."""
    base = tiny.byte_level()
    base.add_special_tokens({"pad_token": "<pad>", "bos_token": "<start>"})
    base.add_tokens([f"<special{n}>" for n in range(16)], special_tokens=True)
    return base, {
        "extended": extend(base, iter([tiny.TEXTS["nl"]] * 3), new_tokens=40),
        "pruned": prune(base, iter([TEXT]), vocab_size=320),
    }


@torch.no_grad()
def outputs(model, ids):
    """On a copy, since running changes some models."""
    model, ids = copy.deepcopy(model), torch.tensor([ids])
    torch.manual_seed(0)
    if model.main_input_name != "input_ids" and model.config.is_encoder_decoder:
        encoded = tf.modeling_outputs.BaseModelOutput(
            torch.ones(1, 3, model.get_encoder().config.hidden_size)
        )
        result = model(encoder_outputs=encoded, decoder_input_ids=ids)
    elif model.main_input_name == "pixel_values" and hasattr(model, "language_model"):
        return outputs(model.language_model, ids[0].tolist())
    elif model.config.is_encoder_decoder:
        result = model(input_ids=ids, decoder_input_ids=ids)
    elif hasattr(model, "get_text_features"):
        result = model.get_text_features(input_ids=ids, attention_mask=torch.ones_like(ids))
    else:
        result = model(input_ids=ids, attention_mask=torch.ones_like(ids))
    result = {"features": result} if isinstance(result, torch.Tensor) else result
    return {
        key: value for key, value in result.items() if torch.is_tensor(value) and value.is_floating_point()
    }


def runnable(model_type, cls, base, folder):
    """A model that transformers itself can save, load and run, or the reason why there is none."""
    errors = []
    for build in tiny_models(model_type, cls, base):
        try:
            build().save_pretrained(folder)
            model = cls.from_pretrained(folder, use_kernels=False)
            if all(value.isfinite().all() for value in outputs(model, base.encode(TEXT)).values()):
                return model, None
            errors.append("Its outputs are not finite.")
        except Exception as error:  # noqa: BLE001
            errors.append(repr(error))
    return None, errors[0]


def named_ids(settings, path=""):
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from named_ids(value, f"{path}{key}.")
        elif ID_KEY.fullmatch(str(key)) and type(value) is int:
            yield f"{path}{key}", value


def judge(original, adapted, base, tokenizer):
    """Raises if `adapted` is not `original` under other ids."""
    shared = sorted(base.get_vocab().keys() & tokenizer.get_vocab().keys())
    old, new = base.convert_tokens_to_ids(shared), tokenizer.convert_tokens_to_ids(shared)
    moved, named = dict(zip(old, new, strict=True)), dict(named_ids(adapted.config.to_dict()))
    for key, index in named_ids(original.config.to_dict()):
        assert index not in base.added_tokens_decoder or named[key] == moved[index], f"{key} is stale"

    # The original gets the rows of the last new token at an id that the text lacks, and must read it alike.
    original, ids = copy.deepcopy(original), base.encode(TEXT)
    new_ids, host = [moved[index] for index in ids], base.convert_tokens_to_ids("Z")
    guest = len(tokenizer) - 1 if len(tokenizer) > len(base) else moved[host]
    ids[3], new_ids[3], new[old.index(host)] = host, guest, guest
    state = adapted.state_dict()
    for name, was in original.state_dict().items():
        if was.shape == state[name].shape:
            assert torch.equal(was, state[name]), f"{name} changed"
        else:
            axis = next(axis for axis, length in enumerate(was.shape) if length != state[name].shape[axis])
            was.movedim(axis, 0)[host] = state[name].movedim(axis, 0)[guest]

    after = outputs(adapted, new_ids)
    for name, was in outputs(original, ids).items():
        now = after[name]
        if now.shape != was.shape:
            was, now = was[..., old], now[..., new]
        torch.testing.assert_close(now, was, atol=1e-5, rtol=1e-4, msg=f"{name} differs")


def outcome(original, base, tokenizer, folder):
    try:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            adapted = adapt_model(original, tokenizer, base=base, output=folder)
    except ValueError as error:
        return "refused", str(error)
    except Exception as error:  # noqa: BLE001
        return "crashed", repr(error)
    try:
        judge(original, adapted, base, tokenizer)
        judge(original, type(original).from_pretrained(folder, use_kernels=False), base, tokenizer)
    except Exception as error:  # noqa: BLE001
        return "wrong", repr(error)
    return "adapted", " ".join(str(note.message) for note in notes if "not checked" in str(note.message))


def main(wanted):
    tf.logging.set_verbosity(tf.logging.CRITICAL)
    tf.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    base, changed = tokenizers()
    counts = {change: Counter() for change in changed}
    for model_type, cls in architectures():
        if wanted and model_type not in wanted:
            continue
        with tempfile.TemporaryDirectory() as folder:
            model, reason = runnable(model_type, cls, base, f"{folder}/original")
            for change, tokenizer in changed.items():
                verdict, reason = (
                    ("not built", reason)
                    if model is None
                    else outcome(model, base, tokenizer, f"{folder}/{change}")
                )
                counts[change][verdict] += 1
                print(model_type, change, verdict, " ".join(reason.split())[:300], sep=" | ", flush=True)
    print(f"transformers {tf.__version__}")
    for change, count in counts.items():
        print(change, dict(count.most_common()))
    return any(count["wrong"] or count["crashed"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
