import sys

import pytest

from pick_best import cli
from tests import tiny


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The working folder, with two tokenizers in it."""
    monkeypatch.chdir(tmp_path)
    tiny.byte_level("en").save_pretrained("english")
    tiny.byte_level("hi").save_pretrained("hindi")
    return tmp_path


@pytest.fixture
def command(home, monkeypatch, capsys):
    monkeypatch.setattr("warnings.showwarning", None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pick-best", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        captured = capsys.readouterr()
        return stop.value.code, captured.out + captured.err

    return run
