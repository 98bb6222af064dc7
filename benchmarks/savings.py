"""Tokens on `eval/`: GPT-2 alone, and composed with XLM-R and SmolLM2.

python benchmarks/savings.py
"""

from harness import documents
from speed import HEADLINE, TWELVE

from pick_best import PickBestTokenizer

if __name__ == "__main__":
    tok = PickBestTokenizer(HEADLINE)
    print("| Language | GPT-2 | Composite | Fewer by | Documents returned exactly |")
    for language in TWELVE:
        texts = documents("eval", language)
        rows = tok(texts, verbose=False)["input_ids"]
        alone, together = len(tok.encode_flat(texts, member=0)[0]), sum(map(len, rows))
        exact = sum(text == decoded for text, decoded in zip(texts, tok.batch_decode(rows), strict=True))
        print(
            f"| {language} | {alone:,} | {together:,} | {alone / together:.2f}x | {exact} of {len(texts)} |"
        )
