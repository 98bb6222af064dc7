"""Build a composite from named tokenizers, the model's own first.

python scripts/build_composite.py composite openai-community/gpt2 FacebookAI/xlm-roberta-base
"""

import argparse

from pick_best import PickBestTokenizer

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", help="where to save the composite")
parser.add_argument("members", nargs="+", help="Hub ids or folders")
arguments = parser.parse_args()

tokenizer = PickBestTokenizer(arguments.members)
tokenizer.save_pretrained(arguments.folder)
for name, ids in tokenizer.id_ranges():
    print(f"{name}: {len(ids):,} ids from {ids.start:,}")
print(f"Saved to {arguments.folder}. A model needs {len(tokenizer):,} embedding rows for it.")
