"""How often a completion changes its prompt's ids where it does not for the primary alone.

    python benchmarks/joins.py

That is the test by which TRL's `SFTTrainer` decides what to mask. Prompts and completions are neighbouring
sentences of the evaluation set, in twelve languages.
"""

import random
from itertools import pairwise

from harness import data, documents
from transformers import AutoTokenizer, logging

from pick_best import PickBestTokenizer

LANGUAGES = ["en", "fr", "de", "nl", "hi", "ru", "zh", "ar", "ja", "th", "ta", "bn"]
SMOL, XLMR = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"
QWEN, MISTRAL = data("tokenizers", "qwen2.5"), data("tokenizers", "mistral-v1")
TEAMS = {
    "GPT-2, XLM-R, SmolLM2": ["openai-community/gpt2", XLMR, SMOL],
    "SmolLM2, Qwen2.5, Mistral": [SMOL, QWEN, MISTRAL],
    "Mistral, Qwen2.5, XLM-R": [MISTRAL, QWEN, XLMR],
}


def cut(text, at):
    return text[:at], text[at:]


JOINS = {
    "ChatML turn": lambda a, b: (
        f"<|im_start|>user\n{a}<|im_end|>\n<|im_start|>assistant\n",
        f"{b}<|im_end|>\n",
    ),
    "completion starts with a space": lambda a, b: (a, " " + b),
    "the same, in mid-sentence": lambda a, b: cut(f"{a} {b}", f"{a} ".index(" ", len(a) // 2)),
    "prompt ends with a newline": lambda a, b: (a + "\n", b),
    "completion starts with a newline": lambda a, b: (a, "\n" + b),
    "code, after a newline": lambda a, b: (f"# {a}\ndef f():\n", "    return 1"),
    "prompt ends with a space": lambda a, b: (a + " ", b),
    "nothing between sentences": lambda a, b: (a, b),
    "cut at any character": lambda a, b: cut(a, len(a) // 2),
}


def keeps_prompt(tok, rows):
    prompts, wholes = tok([prompt for prompt, _ in rows]).input_ids, tok(list(map("".join, rows))).input_ids
    return [whole[: len(prompt)] == prompt for prompt, whole in zip(prompts, wholes, strict=True)]


def main():
    logging.set_verbosity_error()
    texts = [text for language in LANGUAGES for text in documents("eval", language)]
    pairs = random.Random(0).sample([pair for text in texts for pair in pairwise(text.splitlines())], 1000)
    for team, names in TEAMS.items():
        members = [AutoTokenizer.from_pretrained(name) for name in names]
        composite = PickBestTokenizer(members)
        print(team)
        for name, join in JOINS.items():
            rows = [join(*pair) for pair in pairs]
            rows = [row for row, kept in zip(rows, keeps_prompt(members[0], rows), strict=True) if kept]
            print(f"  {name}: {keeps_prompt(composite, rows).count(False)} of {len(rows)}", flush=True)


if __name__ == "__main__":
    main()
