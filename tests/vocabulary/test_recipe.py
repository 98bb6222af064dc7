import runpy
from pathlib import Path

from transformers import AutoTokenizer

from tests import tiny
from tests.vocabulary.cases import documents, length

SCRIPT = Path(__file__).parents[2] / "scripts" / "train_members.py"


def test_the_recipe_composes_one_member_for_each_language(tmp_path):
    primary = tiny.byte_level()
    primary.save_pretrained(tmp_path / "primary")
    for language in ("nl", "hi"):
        (tmp_path / f"{language}.txt").write_text("\n".join(documents(language)), encoding="utf-8")
    corpora = [str(tmp_path / "nl.txt"), str(tmp_path / "hi.txt")]
    runpy.run_path(SCRIPT)["main"](str(tmp_path / "primary"), corpora, tmp_path / "out", vocab_size=310)
    tok = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert list(map(len, tok.tokenizers)) == [len(primary), 310, 310]
    assert all(length(tok, language) < 0.7 * length(primary, language) for language in ("nl", "hi"))
