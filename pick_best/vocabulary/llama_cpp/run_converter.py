"""Run llama.cpp's converter with a pre-tokenizer's name given, which its own options do not allow.

python run_converter.py CONVERTER NAME ARGUMENT...

It runs as a separate process, because it patches the converter and transformers. NAME may be empty.
"""

import runpy
import sys
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoTokenizer


def forbid_remote_code(loader: Any) -> None:
    """For some architectures, the converter would run a folder's own code without asking."""
    load = loader.from_pretrained
    loader.from_pretrained = lambda *args, **kwargs: load(*args, **{**kwargs, "trust_remote_code": False})


def main(script: str, name: str, *arguments: str) -> None:
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).parent)
    forbid_remote_code(AutoConfig)
    forbid_remote_code(AutoTokenizer)
    converter = runpy.run_path(script)
    for kind in converter["ModelBase"].__subclasses__() if name else ():
        kind.get_vocab_base_pre = lambda self, tokenizer: name
    converter["main"]()


if __name__ == "__main__":
    main(*sys.argv[1:])
