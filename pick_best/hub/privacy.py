"""Keep local paths and access tokens out of what is published. The user's own files are never changed."""

import gzip
import json
import os
import re
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2

from ..model_files import read_config
from ..runtime.storage.bundle import BUNDLE_FILE
from .contents import CONFIGS, VOCABULARIES, matches

_ACCESS_TOKEN = re.compile(rb"hf_(?:oauth_)?[A-Za-z0-9]{30,}")
_TOKEN_KEYS = ("token", "use_auth_token", "hub_token", "hf_token")
_PATH_KEY = re.compile(r"(?:^|_)(?:path|file|dir|folder)$")
_PATH = re.compile(r"(?:(?<=file://)|(?<![\w/.<-]))(?:/|[A-Za-z]:\\+)[\w.-]+(?:(?:/|\\+)[\w.-]+)+")
_JSON_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_SYSTEM = (
    "/bin/",
    "/dev/",
    "/etc/",
    "/proc/",
    "/sys/",
    "/usr/bin/",
    "/usr/lib/",
    "/usr/local/",
    "/usr/share/",
)
_HEADER = 1 << 16


def cleaned(name: str, content: Path | bytes, secret: str | None) -> Path | bytes:
    """Remove the paths and access tokens that libraries record in a file. Raise a ValueError if any others remain."""
    base = PurePosixPath(name).name
    if isinstance(content, bytes):
        data = content
    elif base.endswith((".safetensors", ".bin")):
        with content.open("rb") as file:
            _refuse_leaks(name, file.read(_HEADER), secret, paths=True)
        return content
    elif matches(base, CONFIGS):
        data = _clean_config(content)
    elif base.endswith(".model"):
        data = _clean_sentencepiece(content.read_bytes())
    else:
        data = content.read_bytes()
    readable = gzip.decompress(data) if base == BUNDLE_FILE else data
    if base == BUNDLE_FILE:  # Its first line has the members' names and settings.
        _refuse_leaks(name, readable.partition(b"\n")[0], secret, paths=True)
    # A vocabulary may have a token that looks like a path.
    _refuse_leaks(name, readable, secret, paths=not matches(base, VOCABULARIES))
    return data


def _clean_config(path: Path) -> bytes:
    config = read_config(path)
    clean = _without_local(config)
    if clean == config:
        return path.read_bytes()
    return (json.dumps(clean, indent=2, ensure_ascii=False) + "\n").encode()


def _without_local(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_local(inner) for key, inner in value.items() if not _is_local(key, inner)}


def _is_local(key: str, value: Any) -> bool:
    if not isinstance(value, str) or not value:
        return False
    if key in _TOKEN_KEYS:
        return True
    if not _PATH_KEY.search(key):
        return False
    is_path = (
        value.startswith(("/", "./", "../", "~")) or "\\" in value or PureWindowsPath(value).is_absolute()
    )
    # `owner/name` is a Hub id unless there is such a folder.
    return is_path or value.count("/") > 1 or (os.path.exists(value) and ("/" in value or "name_or" in key))


def _clean_sentencepiece(data: bytes) -> bytes:
    """SentencePiece's trainer records where its corpus and its output were."""
    try:
        model = sentencepiece_model_pb2.ModelProto.FromString(data)  # type: ignore[attr-defined]
    except DecodeError:  # tiktoken's files have the same ending.
        return data
    if not (model.pieces and (model.trainer_spec.input or model.trainer_spec.model_prefix)):
        return data
    model.trainer_spec.ClearField("input")
    model.trainer_spec.ClearField("model_prefix")
    model.normalizer_spec.ClearField("normalization_rule_tsv")
    return model.SerializeToString()


def _refuse_leaks(name: str, data: bytes, secret: str | None, paths: bool) -> None:
    if _ACCESS_TOKEN.search(data) or (secret and len(secret) >= 16 and secret.encode() in data):
        raise ValueError(f"{name} holds an access token, so nothing was pushed; take it out, and push again.")
    if not paths:
        return
    text = data.decode(errors="replace")
    # In JSON, an escaped line break or accent would hide where a path starts and ends.
    unescaped = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)
    for path in (found.rstrip(".") for found in _PATH.findall(f"{unescaped}\n{text}")):
        if _is_on_this_machine(path):
            raise ValueError(
                f"{name} holds the local path {path!r}, so nothing was pushed; take it out, and push again."
            )


def _is_on_this_machine(path: str) -> bool:
    """Check only the first two folders: `/scratch/USER/run` reveals a user's name even after `run` is deleted."""
    home = os.path.join(os.path.expanduser("~"), "")
    if len(home) > 1 and path.startswith(home):
        return True
    return os.path.exists(Path(*Path(path).parts[:3])) and not path.startswith(_SYSTEM)
