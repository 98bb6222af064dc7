"""Hold up under load: one long text, a gigabyte in one process, and input past the limits.

python benchmarks/load.py [long] [gigabyte] [limits]
"""

import random
import resource
import sys
import time
from contextlib import suppress

from harness import documents, seconds
from speed import HEADLINE, latin

from pick_best import PickBestTokenizer


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def long():
    prose = " ".join(documents("corpus", "en"))
    solid = "".join(filter(str.isalpha, prose[:1_500_000]))
    for name, members in (("four byte-level", latin().members()), ("GPT-2, XLM-R, SmolLM2", HEADLINE)):
        for granularity in ("text", "span"):
            tok = PickBestTokenizer(members, granularity=granularity)
            tok(prose[-5000:])
            for kind, text, size in (("prose", prose, 10**7), ("no spaces", solid, 10**6)):
                small, large = (seconds(tok, text[:length]) for length in (size // 10, size))
                print(
                    f"{name}, {granularity}, {kind}: {size // 10:,} characters {small:.2f} s, {size:,} {large:.2f} s"
                )
    print(f"Peak {peak_mb():.0f} MB")


def gigabyte():
    """Each pass swaps some letters, so that new words keep coming and the engines' caches keep filling."""
    suite = latin()
    tok = PickBestTokenizer(suite.members(), granularity="span")
    texts = [text for language in suite.languages for text in documents("corpus", language)]
    done, shuffled, start = 0, random.Random(0), time.perf_counter()
    while done < 10**9:
        one, other = shuffled.sample("abcdefghijklmnopqrstuvwxyz", 2)
        for first in range(0, len(texts), 1000):
            batch = [text.replace(one, other) for text in texts[first : first + 1000]]
            tok.encode_flat(batch)
            before, done = done, done + len("".join(batch).encode())
            if done // 10**8 > before // 10**8:
                print(
                    f"{done / 1e6:5.0f} MB after {time.perf_counter() - start:4.0f} s: peak {peak_mb():.0f} MB",
                    flush=True,
                )


def limits():
    members = latin().members()
    tok = PickBestTokenizer(members, granularity="span")
    prose = (" ".join(documents("corpus", "en")) * 6)[:50_000_000]
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))
    attempts = {
        "50,000,000 characters": lambda: tok.encode_flat([prose]),
        "One character more": lambda: tok.encode_flat([prose + "."]),
        "129 members": lambda: PickBestTokenizer(members[:1] * 129),
    }
    for name, attempt in attempts.items():
        start, outcome = time.perf_counter(), "refused"
        with suppress(ValueError):
            attempt()
            outcome = "done"
        print(f"{name}: {outcome} in {time.perf_counter() - start:.2f} s, peak {peak_mb():.0f} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["long", "gigabyte", "limits"]:
        {"long": long, "gigabyte": gigabyte, "limits": limits}[name]()
