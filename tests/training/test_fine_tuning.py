import json
import re
from pathlib import Path

import pytest
import torch
import transformers as tf

from pick_best import PickBestTokenizer, adapt_model, add_lora, extend
from tests import tiny
from tests.training.small import documents, small_model

RECIPE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/fine-tuning.md").read_text(), re.S
)[1]
BASE, TEXTS = tiny.byte_level(), documents("hi", 16)
GROWN = extend(BASE, iter(TEXTS), new_tokens=30)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["tied", "untied", "bias", "capped", "composite"])
def test_the_recipe_trains_saves_reloads_and_merges(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    Path("hindi.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    tokenizer = PickBestTokenizer([BASE, tiny.byte_level("hi")]) if kind == "composite" else GROWN
    model = small_model(BASE, "tied" if kind == "composite" else kind)
    if kind == "bias":
        model.lm_head.bias.data.normal_()
    start = adapt_model(model, tokenizer, base=BASE, output="smollm2-hi")
    names = {}
    exec(RECIPE, names)

    result = tf.AutoModelForCausalLM.from_pretrained("smollm2-hi-tuned")
    ids = torch.tensor([tf.AutoTokenizer.from_pretrained("smollm2-hi-tuned").encode(TEXTS[0])])
    assert ids[0].tolist() == tokenizer.encode(TEXTS[0])
    torch.testing.assert_close(result(ids).logits, names["model"].eval()(ids).logits, atol=1e-4, rtol=1e-4)
    for end in ("get_input_embeddings", "get_output_embeddings"):
        before, after = getattr(start, end)().weight, getattr(result, end)().weight
        assert torch.equal(before[: len(BASE)], after[: len(BASE)])
        assert not torch.equal(before[len(BASE) :], after[len(BASE) :])


def test_a_model_with_no_base_or_no_new_tokens_is_refused():
    with pytest.raises(ValueError, match="no new_token_ids"):
        add_lora(small_model(BASE))
    with pytest.raises(ValueError, match="not saved"):
        add_lora(adapt_model(small_model(BASE), GROWN, base=BASE))
