"""Every test that could push takes `hub`."""

import os
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http

from pick_best.hub import publish
from tests.hub import guard
from tests.hub.stand_in import WRITER, Hub


@pytest.fixture(autouse=True)
def hub(tmp_path_factory, monkeypatch):
    """A running stand-in. This process and its children can reach it, and no other address."""
    server, home = Hub(), tmp_path_factory.mktemp("hf")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    shutil.copy(guard.__file__, home / "sitecustomize.py")
    # Xet has sockets of its own, in Rust, which the guard would not see.
    settings = {"HF_ENDPOINT": server.url, "HF_TOKEN": WRITER, "HF_HOME": home, "HF_HUB_DISABLE_XET": 1}
    for name, value in {**settings, "PYTHONPATH": home}.items():
        monkeypatch.setenv(name, str(value))
    # The client in this process read its settings when it was imported.
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    for module in (constants, file_download):  # In version 0.36 the second has a copy of its own.
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(_http, "time", SimpleNamespace(sleep=lambda seconds: None))  # Retry at once.
    guard.guard(monkeypatch.setattr)
    # A connection that another test left open would get past the guard.
    close_connections = getattr(huggingface_hub, "close_session", None) or _http.reset_sessions
    close_connections()
    yield server
    close_connections()
    server.shutdown()
    server.server_close()


@pytest.fixture
def unchecked(monkeypatch):
    """The check in a new process takes seconds, and has tests of its own."""
    monkeypatch.setattr(publish, "check_loading", lambda *args: None)


def in_clean_process(code, *arguments, **environment):
    """Run `code` where pick_best cannot be imported, and return what it prints."""
    code = "import sys; sys.modules.update(pick_best=None, torch=None)\n" + code
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
