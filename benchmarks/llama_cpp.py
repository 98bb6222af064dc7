"""Which results llama.cpp's converter takes unaided, whether the ids agree, and what that costs in tokens.

python benchmarks/llama_cpp.py [WORD]    runs the rows whose name holds WORD
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from harness import data, documents
from transformers import AutoConfig, PreTrainedTokenizerFast

from pick_best import extend, merge, prune, train, verify
from pick_best.vocabulary.llama_cpp.compare import find_program
from pick_best.vocabulary.llama_cpp.convert import to_gguf

BASES = {
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M", "llama", "LlamaForCausalLM"),
    "Mistral": (data("tokenizers", "mistral-v1", "tokenizer.model"), "mistral", "MistralForCausalLM"),
    "Qwen2.5": (data("tokenizers", "qwen2.5"), "qwen2", "Qwen2ForCausalLM"),
}
TOOLS = {
    "extend": lambda base, texts: extend(base, texts, new_tokens=8000),
    "extend --llama-cpp": lambda base, texts: extend(base, texts, new_tokens=8000, llama_cpp=True),
    "merge": lambda base, texts: merge(base, train(base, texts, vocab_size=16_000)),
    "prune": lambda base, texts: prune(base, texts, vocab_size=20_000),
}
ROWS = [
    *(("SmolLM2", "extend", language) for language in ("nl", "ru", "zh", "hi")),
    *(("SmolLM2", "extend --llama-cpp", "hi"), ("SmolLM2", "merge", "nl"), ("SmolLM2", "prune", "nl")),
    *(("Mistral", "extend", "hi"), ("Mistral", "prune", "nl")),
    *(("Qwen2.5", "extend", "hi"), ("Qwen2.5", "extend --llama-cpp", "hi")),
]


def count(tokenizer: PreTrainedTokenizerFast, language: str) -> int:
    return sum(
        map(len, tokenizer(documents("eval", language), add_special_tokens=False, verbose=False).input_ids)
    )


def route(folder: Path, file: Path) -> str | None:
    converter = Path(find_program("convert_hf_to_gguf.py")).resolve()
    command = [sys.executable, converter, folder, "--vocab-only", "--outfile", file]
    if not subprocess.run(command, capture_output=True).returncode:
        return "the converter alone"
    try:
        to_gguf(folder, file, vocab_only=True)
    except ValueError:
        return None
    return "pick-best gguf"


def measure(name: str, tool: str, language: str) -> str:
    (base, model_type, architecture), texts = BASES[name], documents("corpus", language)
    tokenizer = TOOLS[tool](base, texts)
    cells = [f"{count(tokenizer, language):,} tokens"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "model"), Path(scratch, "model.gguf")
        AutoConfig.for_model(
            model_type, architectures=[architecture], vocab_size=len(tokenizer)
        ).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        cells.append((way := route(folder, file)) or "refused by both")
        if way:
            same = verify(folder, gguf=file, corpus=documents("eval", language) + documents("eval", "en")).ok
            cells.append("same ids" if same else "OTHER IDS")
    if (name, tool, way) == ("SmolLM2", "extend", "the converter alone"):
        with patch("pick_best.vocabulary.tools.extend.probe_pairs", return_value=set()):
            cells.append(
                f"the probe costs {count(tokenizer, language) / count(TOOLS[tool](base, texts), language) - 1:.2%}"
            )
    return ", ".join(cells)


if __name__ == "__main__":
    for row in ROWS:
        if "".join(sys.argv[1:]) in " ".join(row):
            print(f"{' '.join(row)}: {measure(*row)}", flush=True)
