"""Take SmolLM2-135M to Dutch: extend its tokenizer, adapt it, train it briefly, and let it write.

python scripts/teach_dutch.py dutch.jsonl -o smollm2-nl
"""

import argparse
import random
import time
from pathlib import Path

import torch
from transformers import AutoTokenizer, Trainer, TrainingArguments, default_data_collator, set_seed

from pick_best import adapt_model, extend
from pick_best.corpus.reader import read_texts

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROMPTS = ("Amsterdam is de hoofdstad van", "Het was een koude avond, en")
LENGTH = 128
HELD_OUT = 8

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("corpus", nargs="+", help="Dutch text, in any format that pick-best reads.")
parser.add_argument("-o", "--output", type=Path, required=True, help="A new folder for the model.")
parser.add_argument("--steps", type=int, default=40, help=f"Training steps, each of 2 x {LENGTH} tokens.")
arguments = parser.parse_args()
if arguments.steps < 1:
    parser.error("--steps must be at least 1.")
if arguments.output.is_file() or any(arguments.output.glob("*")):
    parser.error(f"{arguments.output} already exists; choose another name.")
set_seed(0)
start = time.perf_counter()


def say(line):
    print(f"[{time.perf_counter() - start:4.0f} s] {line}", flush=True)


def examples(texts):
    """The texts end to end, in blocks of one length. If they do not fill a block, one shorter block."""
    ids = [i for row in tokenizer(texts, verbose=False).input_ids for i in (tokenizer.eos_token_id, *row)]
    blocks = [ids[at : at + LENGTH] for at in range(0, len(ids) - LENGTH + 1, LENGTH)] or [ids]
    return [{"input_ids": block, "labels": block} for block in blocks]


def write():
    for prompt in PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt").to(model.device)
        options = {"max_new_tokens": 20, "repetition_penalty": 1.3, "pad_token_id": tokenizer.eos_token_id}
        say(repr(tokenizer.decode(model.eval().generate(**inputs, **options)[0])))


try:
    texts = list(read_texts(arguments.corpus))
except (OSError, ValueError) as error:
    parser.error(str(error))
if len(texts) < 100:
    parser.error(f"The corpus has {len(texts)} documents; give it at least 100.")
random.shuffle(texts)
held, texts = texts[:HELD_OUT], texts[HELD_OUT:]

# 1. The tokenizer.
tokenizer = extend(MODEL, iter(texts), new_tokens=8000)
counts = [
    sum(map(len, tok(held, verbose=False).input_ids))
    for tok in (AutoTokenizer.from_pretrained(MODEL), tokenizer)
]
say(f"Held-out text: {counts[0]:,} tokens before, {counts[1]:,} now.")

# 2. The model. Its weights are bfloat16, which is slow on most CPUs and too coarse for small updates.
model = adapt_model(MODEL, tokenizer).float()
say(f"Embedding rows: {model.adaptation.rows_before:,} to {model.adaptation.rows_after:,}.")
write()

# 3. Training.
settings = TrainingArguments(
    arguments.output,
    max_steps=arguments.steps,
    per_device_train_batch_size=2,
    learning_rate=3e-4,
    warmup_steps=arguments.steps // 10,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
    dataloader_pin_memory=torch.cuda.is_available(),
)
trainer = Trainer(
    model,
    settings,
    data_collator=default_data_collator,
    train_dataset=examples(texts),
    eval_dataset=examples(held),
    processing_class=tokenizer,
)
say(f"Held-out loss before training: {trainer.evaluate()['eval_loss']:.2f}")
trainer.train()
say(f"Held-out loss after training: {trainer.evaluate()['eval_loss']:.2f}")

# 4. The result.
write()
trainer.save_model()
say(f"Wrote {arguments.output}.")
