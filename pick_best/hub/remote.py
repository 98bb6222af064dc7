"""Read a repo on the Hub, commit to it, and turn the Hub's errors into clear messages."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, get_session, get_token
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, validate_repo_id

from ..model_files import read_config
from .contents import MODEL_CONFIG

# The base class of huggingface_hub's errors depends on the HTTP library that its version uses.
_FAILURES = (OSError, errors.HTTPError, RuntimeError, json.JSONDecodeError)
_TIMEOUT = 60
_NOTHING_PUSHED = "Nothing was pushed."


class State(NamedTuple):
    """What the target branch holds. For a branch that does not exist yet, what it will start from."""

    has_repo: bool = False
    has_revision: bool = False
    commit: str | None = None
    files: frozenset[str] = frozenset()
    model: dict[str, Any] | None = None


@dataclass
class Remote:
    repo_id: str
    private: bool | None = None
    revision: str | None = None
    create_pr: bool = False
    token: str | bool | None = field(default=None, repr=False)
    commit_message: str | None = None
    commit_description: str | None = None

    def __post_init__(self) -> None:
        if not is_repo_id(self.repo_id):
            raise ValueError(
                f"{self.repo_id!r} is not a repo name; write OWNER/NAME in letters, digits, '-', '_', '.'."
            )
        if self.revision is not None and not _is_revision(self.revision):
            raise ValueError(
                f"{self.revision!r} is not a branch name; use letters, digits, '-', '_', '.' and '/'."
            )
        given = self.token.strip() if isinstance(self.token, str) else None
        self.secret = None if self.token is False else given or get_token()
        if self.secret and not (self.secret.isascii() and self.secret.isprintable()):
            raise PermissionError("The access token has characters that no token has; copy it again.")
        self._api = HfApi(token=self.secret or False, library_name="pick_best")
        self._is_reachable = True

    def require_token(self) -> None:
        if not self.secret:
            raise PermissionError(
                "There is no access token for the Hub; run `hf auth login`, or set HF_TOKEN."
            )

    def preview(self, scratch: Path) -> State:
        """Do what `inspect` does, for a dry run, which must also work without a token or a network."""
        try:
            self.require_token()
            return self.inspect(scratch)
        except (PermissionError, ConnectionError) as error:
            if isinstance(error.__cause__, errors.GatedRepoError):
                raise
            self._is_reachable = False
            warnings.warn(f"{error} This dry run assumes that the repo is empty.", stacklevel=3)
            return State()

    def inspect(self, scratch: Path) -> State:
        with self._explained(_NOTHING_PUSHED):
            if "/" not in self.repo_id:
                self.repo_id = f"{self._api.whoami()['name']}/{self.repo_id}"
            try:
                return self._read(scratch)
            except errors.GatedRepoError:  # A kind of RepositoryNotFoundError, but the repo is there.
                raise
            except errors.RepositoryNotFoundError:
                return State()

    def _read(self, scratch: Path) -> State:
        try:
            info, has_revision = self._info(self.revision), True
        except errors.RevisionNotFoundError:
            info, has_revision = self._info(None), False
        if self.private and not info.private:
            raise ValueError(
                f"{self.repo_id} exists and is public, so nothing was pushed; make it private, "
                "or choose another name."
            )
        files, model = frozenset(file.rfilename for file in info.siblings or ()), None
        if MODEL_CONFIG in files:
            path = self._api.hf_hub_download(self.repo_id, MODEL_CONFIG, revision=info.sha, cache_dir=scratch)
            model = read_config(Path(path))
        return State(True, has_revision, info.sha, files, model)

    def _info(self, revision: str | None) -> Any:
        return self._api.model_info(self.repo_id, revision=revision, timeout=_TIMEOUT)

    def check_metadata(self, metadata: dict[str, Any]) -> None:
        """Have the Hub check the metadata before the upload. `ModelCard.validate` may ignore HF_ENDPOINT."""
        if not (metadata and self._is_reachable):
            return
        with self._explained(_NOTHING_PUSHED):
            response = get_session().post(
                f"{self._api.endpoint}/api/validate-yaml",
                json={"content": f"---\n{yaml.safe_dump(metadata)}---\n", "repoType": "model"},
                headers=build_hf_headers(token=self.secret or False, library_name="pick_best"),
                timeout=_TIMEOUT,
            )
            if response.status_code != 400:
                hf_raise_for_status(response)
                return
            causes = "; ".join(str(error.get("message")) for error in response.json().get("errors", []))
        raise ValueError(
            f"The Hub rejects the metadata of README.md ({causes:.400}), so nothing was pushed; correct it."
        )

    def commit(self, state: State, files: Mapping[str, Path | bytes], removed: list[str]) -> tuple[str, str]:
        """Make the commit. Return the URL of the commit or of the pull request, and the commit's id."""
        api, repo = self._api, self.repo_id
        new_branch = None if state.has_revision or self.revision == "main" else self.revision
        if new_branch and new_branch.startswith("refs/"):
            raise ValueError(f"{repo} has no {new_branch}; check its number, or open one with --create-pr.")
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        where: dict[str, Any] = {"revision": self.revision, "create_pr": self.create_pr}
        if not state.has_repo:
            # Without exist_ok, a repo that appeared meanwhile is an error, and its README is safe.
            with self._explained(_NOTHING_PUSHED):
                api.create_repo(repo, private=self.private)
        with self._explained("Nothing was committed." if state.has_repo else "The new repo is still empty."):
            if new_branch:
                api.create_branch(repo, branch=new_branch, revision=state.commit)
            # The repo's own .gitignore would silently drop files from the commit.
            api.preupload_lfs_files(repo, additions, free_memory=False, gitignore_content="#\n", **where)
        with self._explained("The repo has all of the commit or none of it."):
            done = api.create_commit(
                repo,
                [*additions, *(CommitOperationDelete(name) for name in removed)],
                commit_message=self.commit_message or "Upload with pick_best",
                commit_description=self.commit_description,
                parent_commit=state.commit,  # The files to remove were chosen from that commit.
                **where,
            )
        return done.pr_url or done.commit_url, done.oid

    @contextmanager
    def _explained(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            # The client wraps the failure of a large file's upload.
            cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
            kind, message = self._diagnose(cause)
            raise kind(f"{message} {outcome}") from error

    def _diagnose(self, error: BaseException) -> tuple[type[OSError], str]:
        status = getattr(getattr(error, "response", None), "status_code", None)
        detail = " ".join(str(getattr(error, "server_message", None) or error).split()).rstrip(".")
        detail = detail.replace(self.secret or "\0", "***")[:200] or type(error).__name__
        if isinstance(error, json.JSONDecodeError) or (status or 0) >= 500:
            return (
                ConnectionError,
                f"The Hub failed ({status or 'its answer was not JSON'}); try again later.",
            )
        if isinstance(error, errors.OfflineModeIsEnabled):
            return ConnectionError, "Offline mode is on; unset HF_HUB_OFFLINE."
        if isinstance(error, errors.GatedRepoError):
            return (
                PermissionError,
                f"{self.repo_id} is gated, and the token may not read it; ask for access on its page, "
                "or use a token that may read gated repos.",
            )
        if status is None:
            return ConnectionError, f"The transfer to {self._api.endpoint} failed ({detail}); try again."
        if status == 401:
            return (
                PermissionError,
                "The Hub does not accept the token; run `hf auth login`, or correct HF_TOKEN.",
            )
        if status == 403:
            fix = "use a token with write access to it" + ("" if self.create_pr else ", or pass --create-pr")
            return PermissionError, f"The token may not write to {self.repo_id} ({detail}); {fix}."
        if status == 409:
            return (
                OSError,
                f"{self.repo_id} is taken or busy ({detail}); check the token's access, and try again.",
            )
        if status == 412:
            return OSError, f"{self.repo_id} changed during the push; push again."
        if status == 429:
            return ConnectionError, "The Hub limits the rate of requests; wait, and try again."
        return OSError, f"The Hub refused the push to {self.repo_id} ({status}: {detail})."


def is_repo_id(name: str) -> bool:
    try:
        validate_repo_id(name)
    except errors.HFValidationError:
        return False
    return name.isascii() and name.isprintable()


def _is_revision(name: str) -> bool:
    return bool(name) and ".." not in name and all(char.isalnum() or char in "-_./+@=" for char in name)
