"""Hold up under load: one long text, a gigabyte in one process, and input past the limits.

python benchmarks/load.py [long] [gigabyte] [limits] [guest]
"""

import gc
import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
from harness import documents, seconds
from speed import HEADLINE, latin

from pick_best import PickBestTokenizer


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def long():
    prose = " ".join(documents("corpus", "en"))
    solid = "".join(filter(str.isalpha, prose[:1_500_000]))
    for name, members in (("four byte-level", latin().members()), ("GPT-2, XLM-R, SmolLM2", HEADLINE)):
        tok = PickBestTokenizer(members)
        tok(prose[-500_000:])
        for kind, text, size in (("prose", prose, 10**7), ("no spaces", solid, 10**6)):
            small, large = (seconds(tok, text[:length]) for length in (size // 10, size))
            print(f"{name}, {kind}: {size // 10:,} characters {small:.2f} s, {size:,} {large:.2f} s")
    print(f"Peak {peak_mb():.0f} MB")


def gigabyte():
    apart(a_gigabyte, latin().folders())
    apart(a_gigabyte, HEADLINE)


def a_gigabyte(members):
    """Each pass swaps some letters, so that new words keep coming and the caches keep filling."""
    tok, peaks = PickBestTokenizer(members), []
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
    print(f"{len(members)} members: {time.perf_counter() - start:.0f} s; peak MB after each 100 MB: {peaks}")


def limits():
    members = latin().folders()
    apart(capped, "Four byte-level members", members, 50_000_000, 8)
    apart(capped, "One character more", members, 50_000_001, 8)
    apart(capped, "GPT-2, XLM-R, SmolLM2", HEADLINE, 50_000_000, 8)
    apart(capped, "128 members", members[1:2] * 128, 1_000_000, 20)
    apart(capped, "129 members", members[1:2] * 129, 1_000_000, 8)


def capped(name, members, characters, gibibytes):
    """Build the composite and encode one text, with 300 s of processor time."""
    prose = (" ".join(documents("corpus", "en")) * 6)[:characters]
    resource.setrlimit(resource.RLIMIT_DATA, (gibibytes << 30, gibibytes << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))
    start, outcome = time.perf_counter(), "refused"
    with suppress(ValueError):
        tok = PickBestTokenizer(members)
        start = time.perf_counter()
        tok.encode_flat([prose])
        outcome = "done"
    print(f"{name}: {outcome} in {time.perf_counter() - start:.2f} s, peak {peak_mb():.0f} MB")


def guest():
    """What the process keeps after one large call, and what eight threads that start cold take."""
    texts = [text for language in latin().languages for text in documents("corpus", language)]
    for threads in (1, 8):
        apart(cold_threads, threads, texts[:300])
    apart(kept_after, texts)


def cold_threads(threads, texts):
    tok, before = PickBestTokenizer(latin().folders()), resident_mb()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(tok, [texts] * threads))
    print(f"{threads} threads, from cold: {resident_mb() - before:.0f} MB more")


def kept_after(texts):
    PickBestTokenizer(latin().folders())(texts)
    gc.collect()
    before, arrays = resident_mb(), [np.ones(20 << 20, np.uint8) for _ in range(50)]
    last = np.ones(1 << 20, np.uint8)
    del arrays
    print(
        f"Of 1,000 MB that the host then frees, it keeps {resident_mb() - before - last.size / 2**20:.0f} MB"
    )


def resident_mb():
    return psutil.Process().memory_info().rss / 2**20


def apart(work, *arguments):
    """In a process of its own, so that its peak memory is its own."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        print(f"{work.__name__}{arguments}: ended with code {process.exitcode}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["long", "gigabyte", "limits", "guest"]:
        apart({"long": long, "gigabyte": gigabyte, "limits": limits, "guest": guest}[name])
