"""Make docs/compare.png: a part of the page that `pick-best compare` writes for the README's composite.

PICK_BEST_DATA=... python scripts/readme_picture.py

It needs the benchmark data, Chromium and the Noto fonts. The text is NTREX-128 (CC BY-SA 4.0).
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from pick_best import PickBestTokenizer, compare, prune

SMOLLM2, XLM_R = "HuggingFaceTB/SmolLM2-135M", "FacebookAI/xlm-roberta-base"
LANGUAGES = {"en": "English", "hi": "Hindi"}
ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs" / "compare.png"
# Keep the bars, and one sentence for each language.
CROP = """<style>
body { margin: .8em auto; }
header, h2, .note, #members, #overlap, #figures, .charts > :last-child,
#samples :is(.legend, h3, .sample + .sample) { display: none; }
#samples { margin-top: 1.3em; }
</style></head>"""

chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
if not chromium or "PICK_BEST_DATA" not in os.environ:
    raise SystemExit("Put Chromium on PATH, and set PICK_BEST_DATA as docs/benchmarks.md describes.")

corpora = {
    name: Path(os.environ["PICK_BEST_DATA"], "eval", f"{code}.jsonl.gz") for code, name in LANGUAGES.items()
}
composite = prune(PickBestTokenizer([SMOLLM2, XLM_R]), ROOT / "examples" / "hindi.txt", vocab_size=57_000)
comparison = compare({"SmolLM2": SMOLLM2, "Composite": composite}, corpora)
with tempfile.TemporaryDirectory() as scratch:
    page = Path(scratch, "compare.html")
    page.write_text(comparison.to_html().replace("</head>", CROP), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --hide-scrollbars"
    flags += " --disable-background-networking --disable-component-update --window-size=960,290"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [chromium, *flags.split(), f"--user-data-dir={scratch}/profile", f"--screenshot={PICTURE}"]
    subprocess.run([*command, page.as_uri()], check=True, capture_output=True)
print(f"Wrote {PICTURE.name}: {PICTURE.stat().st_size:,} bytes.")
