"""Measure how good `adapt --corpus` makes a model, and what the training costs.

    python benchmarks/training.py COMMAND FOLDER MODEL LANGUAGE [BUDGET [SIZE]]

BUDGET is the number of training tokens. SIZE is the number of new tokens, or the word "composite".
Run `train` first. It saves the model in FOLDER, where the other commands find it.

train        Train on `corpus`, and score on `eval`.
next_token   Train with the next-token loss alone.
distil       Train with the loss of Token Distillation.
write        Print samples, and the speed of generation.
choose       Choose a document's second sentence among four.
speed        Time a training step, and a plain forward and backward pass.
"""

import json
import random
import re
import sys
import time
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from unittest import mock

import torch
from harness import data, documents
from transformers import AutoModelForCausalLM, AutoTokenizer

from pick_best import adapt_model, evaluate
from pick_best.evaluation.excerpts import first_passage
from pick_best.evaluation.hardware import running_on, seeded
from pick_best.evaluation.head import Head
from pick_best.evaluation.network import Network, document_start
from pick_best.training import losses
from pick_best.training.batches import count_tokens
from pick_best.training.plan import Plan
from pick_best.training.texts import Texts, all_texts
from pick_best.training.trainer import Trainer, TrainingData
from pick_best.training.vocabulary import Vocabulary

NEW_TOKENS, MEMBER_SIZE = 8000, 10_700  # A Dutch member of this size adds about 8,000 ids.
CPU = torch.device("cpu")


class Case:
    def __init__(self, folder, model, language, tokens="50000", kind=str(NEW_TOKENS)):
        self.model, self.language, self.tokens, self.kind = model, language, int(tokens), kind
        self.folder, self.stem = Path(folder), model.split("/")[-1]
        self.output = self.folder / f"{self.stem}-{language}-{kind}-{tokens}"

    def original(self, language):
        """Return the original model's scores, which are measured once and saved."""
        path = self.folder / f"{self.stem}-{language}.json"
        if not path.exists():
            path.write_text(json.dumps(asdict(on_eval([self.model], language)[0])))
        return json.loads(path.read_text())

    def report(self, label, model, languages=None):
        for language in languages or (self.language, "en"):
            if not model.can_generate():
                row = on_eval([self.model, model], language)
                print(
                    f"{label}, {language}: tokens {row[0].tokens} to {row[1].tokens}, cosine {row[1].similarity:.4f}"
                )
                continue
            was, row = self.original(language), on_eval([model], language)[0]
            print(
                f"{label}, {language}: tokens {was['tokens']} to {row.tokens} ({was['tokens'] / row.tokens:.2f}x), "
                f"bits per byte {was['bits_per_byte']:.4f} to {row.bits_per_byte:.4f} "
                f"({row.bits_per_byte / was['bits_per_byte'] - 1:+.2%})"
            )

    def untrained(self):
        return adapt_model(self.model, self.output)

    def trainer(self, model, plan):
        """The texts are those of `train`. English stands in for the model's samples."""
        texts = Texts.split({"corpus": documents("corpus", self.language)}, plan.seed)
        kept = [text[:300] for text in documents("corpus", "en")[:24]]
        training_data = TrainingData(all_texts(texts.training), all_texts(texts.held_out), [])
        with mock.patch.object(Trainer, "_kept_states", lambda _: states_of(model, kept)):
            return Trainer(
                Network(model),
                Vocabulary.from_adaptation(model.adaptation),
                training_data,
                plan,
                torch.bfloat16,
            )

    def before_and_after(self):
        for label, name in (("original", self.model), ("trained", self.output)):
            model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
            yield label, model, AutoTokenizer.from_pretrained(name)


def on_eval(models, language):
    return evaluate(models, data("eval", f"{language}.jsonl.gz"), speed=False, device="cpu").rows


def states_of(model, texts):
    return torch.cat([Network(model).states([model.adaptation.base.encode(text)])[0] for text in texts])


def train(case):
    began, is_composite = time.process_time(), case.kind == "composite"
    model = adapt_model(
        case.model,
        corpus=data("corpus", f"{case.language}.jsonl.gz"),
        composite=is_composite,
        **({"vocab_size": MEMBER_SIZE} if is_composite else {"new_tokens": int(case.kind)}),
        train_tokens=case.tokens,
        device="cpu",
        output=case.output,
    )
    done = model.adaptation
    print(f"{case.output.name}: {len(done.new_ids)} new ids, {time.process_time() - began:.0f} CPU seconds")
    print(done.training, *done.evaluation.cells(), sep="\n")
    case.report("trained", model)
    case.report("untrained", case.untrained(), [case.language])


def baseline(case, label, model, **weights):
    with running_on(model, CPU):
        print(
            case.trainer(
                model, replace(Plan(case.tokens), soft_target_weight=0, keep_weight=0, **weights)
            ).run()
        )
    case.report(label, model)


def next_token(case):
    """This baseline has the shared parameters and the optimizer of `train`."""
    baseline(case, "next-token loss alone", case.untrained(), state_weight=0)


def distil(case):
    """Token Distillation (arXiv 2505.20133) fits each input row on its own to the teacher's last hidden states.

    The rows of a head that is not tied learn from the next token, whose gradient stops at the head.
    """
    model, logits = case.untrained(), Head.logits
    is_untied = model.get_output_embeddings().weight is not model.get_input_embeddings().weight
    with mock.patch.object(Head, "logits", lambda head, states, rows: logits(head, states.detach(), rows)):
        baseline(
            case,
            "Token Distillation",
            model,
            shared_rate=0,
            next_token_weight=float(is_untied),
            min_first_piece_information=0,
        )


def write(case):
    """The first six documents of eval are the prompts. Every sample is printed."""
    prompts = [first_passage(text, 60) for text in documents("eval", case.language)[:6]]
    for label, model, tokenizer in case.before_and_after():
        network, characters, seconds = Network(model.eval()), 0, 0
        network.sample([document_start(tokenizer)], 2)  # The first call is slower than the rest.
        for seed, prompt in enumerate(prompts):
            ids = document_start(tokenizer) + tokenizer.encode(prompt, add_special_tokens=False)
            with seeded(seed, CPU):
                began = time.process_time()
                text = tokenizer.decode(
                    network.sample([ids], 96 if label == "original" else 40)[0], skip_special_tokens=True
                )
            characters, seconds = characters + len(text), seconds + time.process_time() - began
            print(f"{label}: {prompt!r} -> {text!r}")
        print(f"{label}: {characters / seconds:.1f} characters a CPU second")


@torch.no_grad()
def choose(case):
    """Which of four openings of a second sentence does a document's first sentence make likeliest?

    The documents come in groups of four, and each supplies a wrong answer for the other three. An opening's mean
    score in its group is subtracted, so it does not help to be likely in every context.
    """
    split = (re.split(r"(?<=[.!?।])\s+|\n+", text) for text in documents("eval", case.language))
    pairs = [
        (first_passage(first, 150), " " + first_passage(second, 50))
        for first, second, *_ in (s for s in split if s[1:])
    ]
    random.Random(0).shuffle(pairs)
    groups = [pairs[at : at + 4] for at in range(0, len(pairs) - 3, 4)]
    for label, model, tokenizer in case.before_and_after():
        right = 0
        for group in groups:
            endings = [tokenizer.encode(ending, add_special_tokens=False) for _, ending in group]
            scores = torch.stack([likelihoods(model, tokenizer, context, endings) for context, _ in group])
            right += ((scores - scores.mean(dim=0)).argmax(dim=1) == torch.arange(4)).sum().item()
        print(f"{label}: {right} of {4 * len(groups)} right")


def likelihoods(model, tokenizer, context, endings):
    *head, last = document_start(tokenizer) + tokenizer.encode(context, add_special_tokens=False)
    cache = model.base_model(torch.tensor([head]), use_cache=True).past_key_values
    cache.batch_repeat_interleave(len(endings))
    rows = torch.nn.utils.rnn.pad_sequence([torch.tensor([last, *ids]) for ids in endings], True, -100)
    logits = model(rows[:, :-1].clamp(min=0), past_key_values=cache).logits
    return -torch.nn.functional.cross_entropy(logits.mT, rows[:, 1:], reduction="none").sum(dim=1)


def speed(case, steps=10):
    """A plain pass is the model's own loss, forward and backward, with only the embedding trainable."""
    model = case.untrained()
    with running_on(model, CPU):
        trainer = case.trainer(model, Plan(case.tokens))
        stream, spent = (
            iter(trainer.batches),
            dict.fromkeys(("step", "teacher", "student", "backward", "plain"), 0.0),
        )
        for batch in islice(stream, 4):  # The first steps are slower, since each rotates the axes.
            trainer.step(batch)

        def timed(part, work):
            def run(*arguments):
                began = time.process_time()
                result = work(*arguments)
                spent[part] += time.process_time() - began
                return result

            return run

        def plain(batch):
            ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(example.student) for example in batch], True)
            weight = model.get_input_embeddings().weight.requires_grad_()
            model(ids, labels=ids, use_cache=False).loss.backward()
            weight.requires_grad_(False).grad = None

        batches = list(islice(stream, steps))
        for batch in batches:
            with (
                mock.patch.object(losses, "_teacher_states", timed("teacher", losses._teacher_states)),
                mock.patch.object(trainer.student, "states", timed("student", trainer.student.states)),
                mock.patch.object(torch.Tensor, "backward", timed("backward", torch.Tensor.backward)),
            ):
                timed("step", trainer.step)(batch)
            timed("plain", plain)(batch)
    tokens = sum(map(count_tokens, batches))
    print(f"Tokens a CPU second: {tokens / spent['step']:.0f}; plain: {tokens / spent['plain']:.0f}")
    print({part: f"{spent[part] / spent['step']:.0%}" for part in ("teacher", "student", "backward")})


if __name__ == "__main__":
    commands = {command.__name__: command for command in (train, next_token, distil, write, choose, speed)}
    if len(sys.argv) < 5 or sys.argv[1] not in commands:
        raise SystemExit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    commands[sys.argv[1]](Case(*sys.argv[2:]))
