"""Push a saved composite to the Hub. Log in first with `hf auth login`.

python scripts/push_composite.py composite OWNER/NAME --private
"""

import argparse
from pathlib import Path

from pick_best import push

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path, help="the saved composite")
parser.add_argument("repo", help="OWNER/NAME")
parser.add_argument("--private", action="store_true", default=None, help="push only to a private repo")
parser.add_argument("--dry-run", action="store_true", help="check the files and write nothing")
arguments = parser.parse_args()

pushed = push(
    arguments.folder.resolve(), arguments.repo, private=arguments.private, dry_run=arguments.dry_run
)
print(pushed.url or f"Would push {', '.join(pushed.files)}.")
