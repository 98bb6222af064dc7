"""Whether `tokenizers` 1.0 and `@huggingface/tokenizers` give a saved tokenizer.json the ids that we do.

python benchmarks/runtimes.py PYTHON FOLDER

PYTHON has tokenizers 1.0, and `npm install @huggingface/tokenizers` was run in FOLDER.
"""

import json
import subprocess
import sys
import tempfile

from harness import data, documents
from tokenizers import Tokenizer

from pick_best import extend, merge, prune

SMOLLM2, MISTRAL = "HuggingFaceTB/SmolLM2-135M", data("tokenizers", "mistral-v1")
PYTHON = """
import json, sys, tokenizers
tok = tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json").compile()
print(json.dumps([list(map(int, tok.encode(text).ids)) for text in json.load(sys.stdin)]))
"""
JAVASCRIPT = """
import { readFileSync } from "node:fs";
import { Tokenizer } from "@huggingface/tokenizers";
const read = (file) => JSON.parse(readFileSync(file, "utf8")), folder = process.argv[1];
const tok = new Tokenizer(read(folder + "/tokenizer.json"), read(folder + "/tokenizer_config.json"));
console.log(JSON.stringify(read(0).map((text) => tok.encode(text).ids)));
"""
TOOLS = {
    "extend": lambda base, texts: extend(base, texts, new_tokens=8000),
    "merge": lambda base, texts: merge(base, MISTRAL),
    "prune": lambda base, texts: prune(base, texts, vocab_size=20_000),
}
ROWS = [
    *(
        (SMOLLM2, "extend", "nl"),
        (SMOLLM2, "extend", "hi"),
        (SMOLLM2, "merge", "nl"),
        (SMOLLM2, "prune", "nl"),
    ),
    *((data("tokenizers", "qwen2.5"), "extend", "hi"), (MISTRAL, "extend", "hi")),
    *(("google-t5/t5-small", "extend", "nl"), ("google-bert/bert-base-cased", "extend", "hi")),
    ("openai/whisper-tiny", "extend", "nl"),
]


def main(python: str, packages: str) -> None:
    runtimes = {
        "tokenizers 1.0": [python, "-c", PYTHON],
        "JavaScript": ["node", "--input-type=module", "-e", JAVASCRIPT],
    }
    for base, tool, language in ROWS:
        texts = [*documents("eval", language), *documents("eval", "en"), "Steps:\n\n1. Go"]
        with tempfile.TemporaryDirectory() as folder:
            TOOLS[tool](base, documents("corpus", language)).save_pretrained(folder)
            ours = [row.ids for row in Tokenizer.from_file(f"{folder}/tokenizer.json").encode_batch(texts)]
            for name, command in runtimes.items():
                rows = json.loads(
                    subprocess.check_output(
                        [*command, folder], input=json.dumps(texts), text=True, cwd=packages
                    )
                )
                same = sum(a == b for a, b in zip(ours, rows, strict=True))
                print(f"{base} {tool} {language}, {name}: {same} of {len(texts)} texts agree", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
