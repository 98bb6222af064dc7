"""An adapted folder goes to a stand-in for the Hub, and comes back in a process without pick_best."""

import json

import torch
import transformers as tf

from pick_best import PickBestTokenizer, adapt_model, extend, prune, push
from tests import tiny
from tests.embeddings.test_adapt import EN, HI, NL, model_for, outputs
from tests.hub.fixtures import hub, in_clean_process, unchecked  # noqa: F401

TEXT = EN + HI
LOAD = """
del sys.modules["torch"]
import json
from transformers import AutoModelForCausalLM, AutoTokenizer
for repo in sys.argv[2:]:
    tok = AutoTokenizer.from_pretrained(repo, trust_remote_code=repo == "me/composite")
    model = AutoModelForCausalLM.from_pretrained(repo)
    ids = tok(sys.argv[1], return_tensors="pt").input_ids
    print(json.dumps([ids[0].tolist(), model.generation_config.eos_token_id, model(ids).logits[0, -1].tolist()]))
"""


def test_an_adapted_folder_pushes_and_loads_back(unchecked, tmp_path):  # noqa: F811
    base = extend(tiny.byte_level(), iter([NL]), new_tokens=0)
    model_for(base, "untied").save_pretrained(tmp_path / "model")
    base.save_pretrained(tmp_path / "model")
    tokenizers = {
        "composite": PickBestTokenizer([base, tiny.unigram("hi")]),
        "extended": extend(base, iter([HI] * 3), new_tokens=30),
        "pruned": prune(base, iter([EN]), vocab_size=300),
    }
    for name, tokenizer in tokenizers.items():
        tokenizer.save_pretrained(tmp_path / "tokenizer")
        adapt_model(tmp_path / "model", tmp_path / "tokenizer", output=tmp_path / name)
        push(tmp_path / name, f"me/{name}")

    lines = in_clean_process(LOAD, TEXT, *(f"me/{name}" for name in tokenizers)).splitlines()
    for (name, tokenizer), line in zip(tokenizers.items(), lines, strict=True):
        ids, end, logits = json.loads(line)
        assert (ids, end, len(logits)) == (tokenizer.encode(TEXT), tokenizer.eos_token_id, len(tokenizer))
        local = tf.AutoModelForCausalLM.from_pretrained(tmp_path / name)
        torch.testing.assert_close(torch.tensor(logits), outputs(local, ids)[-1])
