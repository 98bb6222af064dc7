import socket

import pytest
from huggingface_hub import HfApi

from tests.hub.fixtures import in_clean_process


@pytest.fixture
def other_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):  # Nobody called.
            listener.accept()


def test_this_process_reaches_only_the_stand_in(hub, other_port):
    assert HfApi().endpoint == hub.url
    assert HfApi().whoami()["name"] == "me"
    with pytest.raises(AssertionError, match="not the stand-in"):
        HfApi(endpoint=f"http://127.0.0.1:{other_port}").whoami()
    with socket.socket() as plain, pytest.raises(AssertionError, match="not the stand-in"):
        plain.connect(("127.0.0.1", other_port))


def test_a_child_process_reaches_only_the_stand_in(hub, other_port):
    code = "import socket; socket.create_connection(('127.0.0.1', int(sys.argv[1]))); print('reached')"
    assert in_clean_process(code, hub.server_port) == "reached\n"
    with pytest.raises(AssertionError, match="not the stand-in"):
        in_clean_process(code, other_port)
