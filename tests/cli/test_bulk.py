import pyarrow.parquet as pq
from typer.testing import CliRunner

from pick_best import PickBestTokenizer
from pick_best.cli import app
from tests import tiny


def test_tokenize_with_a_saved_composite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tok = PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")])
    tok.save_pretrained("tok")
    (tmp_path / "a.csv").write_text("url;body\nu1;Hallo wereld\nu2;\nu3;too;many\n")
    command = "tokenize tok a.csv -o [red]out --column body --id-column url --eos --skip-damaged"
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    ids = [*tok.encode("Hallo wereld"), tok.eos_token_id]
    assert pq.read_table("[red]out/data").to_pylist() == [{"id": "u1", "input_ids": ids}]
    assert result.stdout.splitlines() == [
        f"[red]out: 1 document, {len(ids)} tokens.",
        "Records that were left out because they have no text: 1.",
        "Damaged records or files that were skipped: 1. [red]out/skipped.jsonl lists them.",
    ]
    assert "1 of 1 shards" in result.stderr
