"""Make docs/compare.png: a part of the page that `pick-best compare` writes, as Chromium draws it.

PICK_BEST_DATA=... python scripts/readme_picture.py

It needs the benchmark data, Chromium and the Noto fonts. The text is NTREX-128 (CC BY-SA 4.0).
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from pick_best import PickBestTokenizer, compare

GPT2, XLM_R = "openai-community/gpt2", "FacebookAI/xlm-roberta-base"
LANGUAGES = {"en": "English", "nl": "Dutch", "hi": "Hindi", "ar": "Arabic"}
PICTURE = Path(__file__).parents[1] / "docs" / "compare.png"
# Keep the bars, and one sentence for each language but the first.
CROP = """<style>
body { margin: .8em auto; }
header, h2, .note, #members, #overlap, #figures, .charts > :last-child,
#samples :is(.legend, h3, .corpus:first-of-type, .sample + .sample) { display: none; }
#samples { margin-top: 1.3em; }
</style></head>"""

chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
if not chromium or "PICK_BEST_DATA" not in os.environ:
    raise SystemExit("Put Chromium on PATH, and set PICK_BEST_DATA as docs/benchmarks.md describes.")

corpora = {
    name: Path(os.environ["PICK_BEST_DATA"], "eval", f"{code}.jsonl.gz") for code, name in LANGUAGES.items()
}
comparison = compare({"GPT-2": GPT2, "Composite": PickBestTokenizer([GPT2, XLM_R])}, corpora)
with tempfile.TemporaryDirectory() as scratch:
    page = Path(scratch, "compare.html")
    page.write_text(comparison.to_html().replace("</head>", CROP), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --hide-scrollbars"
    flags += " --disable-background-networking --disable-component-update --window-size=960,440"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [chromium, *flags.split(), f"--user-data-dir={scratch}/profile", f"--screenshot={PICTURE}"]
    subprocess.run([*command, page.as_uri()], check=True, capture_output=True)
print(f"Wrote {PICTURE.name}: {PICTURE.stat().st_size:,} bytes.")
