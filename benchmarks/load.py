"""Hold up under load: one long text, a gigabyte in one process, and input past the limits.

python benchmarks/load.py [long] [gigabyte] [limits]
"""

import multiprocessing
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
            tok(prose[-50_000:])
            for kind, text, size in (("prose", prose, 10**7), ("no spaces", solid, 10**6)):
                small, large = (seconds(tok, text[:length]) for length in (size // 10, size))
                print(
                    f"{name}, {granularity}, {kind}: {size // 10:,} characters {small:.2f} s, {size:,} {large:.2f} s"
                )
    print(f"Peak {peak_mb():.0f} MB")


def gigabyte():
    apart(a_gigabyte, latin().folders(), "span")
    apart(a_gigabyte, latin().folders(), "text")
    apart(a_gigabyte, HEADLINE, "span")


def a_gigabyte(members, granularity):
    """Each pass swaps some letters, so that new words keep coming and the caches keep filling."""
    tok, peaks = PickBestTokenizer(members, granularity=granularity), []
    texts = [text for language in latin().languages for text in documents("corpus", language)]
    done, shuffled, start = 0, random.Random(0), time.perf_counter()
    while done < 10**9:
        one, other = shuffled.sample("abcdefghijklmnopqrstuvwxyz", 2)
        for first in range(0, len(texts), 1000):
            batch = [text.replace(one, other) for text in texts[first : first + 1000]]
            tok.encode_flat(batch)
            before, done = done, done + len("".join(batch).encode())
            if done // 10**8 > before // 10**8:
                peaks.append(round(peak_mb()))
    print(f"{granularity}: {time.perf_counter() - start:.0f} s; peak MB after each 100 MB: {peaks}")


def limits():
    members = latin().folders()
    for granularity in ("span", "text"):
        apart(capped, f"Four byte-level members, {granularity}", members, granularity, 50_000_000, 8)
    apart(capped, "One character more", members, "span", 50_000_001, 8)
    apart(capped, "GPT-2, XLM-R, SmolLM2, span", HEADLINE, "span", 50_000_000, 20)
    apart(capped, "GPT-2, XLM-R, SmolLM2, text", HEADLINE, "text", 50_000_000, 20)
    apart(capped, "128 members", members[1:2] * 128, "span", 1_000_000, 20)
    apart(capped, "129 members", members[1:2] * 129, "span", 1_000_000, 8)


def capped(name, members, granularity, characters, gibibytes):
    """Build the composite and encode one text, with 300 s of processor time."""
    prose = (" ".join(documents("corpus", "en")) * 6)[:characters]
    resource.setrlimit(resource.RLIMIT_DATA, (gibibytes << 30, gibibytes << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))
    start, outcome = time.perf_counter(), "refused"
    with suppress(ValueError):
        tok = PickBestTokenizer(members, granularity=granularity)
        start = time.perf_counter()
        tok.encode_flat([prose])
        outcome = "done"
    print(f"{name}: {outcome} in {time.perf_counter() - start:.2f} s, peak {peak_mb():.0f} MB")


def apart(work, *arguments):
    """In a process of its own, so that its peak memory is its own."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        print(f"{work.__name__}{arguments}: ended with code {process.exitcode}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["long", "gigabyte", "limits"]:
        apart({"long": long, "gigabyte": gigabyte, "limits": limits}[name])
