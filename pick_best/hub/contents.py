"""Choose the files of a folder to upload, and the outdated files to remove from the repo.

Only files with known names are uploaded. A training folder also holds logs, data, optimizer state and
pickled arguments, and those can contain local paths and access tokens.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from transformers.dynamic_module_utils import get_relative_import_files

from ..model_files import LICENCE_FILES, LOADABLE_WEIGHTS, SECOND_TOKENIZERS, read_config
from ..runtime.storage.files import BUNDLE_FILE, CONFIG_FILE, TOKENIZER_FILES, WEIGHT_FILES
from ..vocabulary.classes.stock import LOADER_FILE, LOADER_SOURCE

README, MODEL_CONFIG = "README.md", "config.json"

TEMPLATES = tuple(pattern for pattern in TOKENIZER_FILES if pattern.endswith(".jinja"))
VOCABULARIES = tuple(pattern for pattern in TOKENIZER_FILES if pattern not in TEMPLATES)
CONFIGS = (
    *(CONFIG_FILE, MODEL_CONFIG, "generation_config.json", "adapter_config.json"),
    *("processor_config.json", "*preprocessor_config.json", "audio_tokenizer_config.json"),
    *("config_sentence_transformers.json", "sentence_*_config.json", "router_config.json"),
)
_RUNTIME = "pick_best_*.py"
_MODULES = "modules.json"
_OTHERS = (README, *LICENCE_FILES, "chat_template.json", _MODULES)
_CLASS_FILES = ("normalizer.json", "entity_vocab.json")  # Whisper's and LUKE's.
_LOADED_WITH_ANY_TOKENIZER = (*TEMPLATES, "added_tokens.json", "special_tokens_map.json")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) and name.count("/") == pattern.count("/") for pattern in patterns)


def choose_files(folder: Path, composite: Path | None) -> tuple[dict[str, Path | bytes], list[str]]:
    """Return the files to upload, by their names in the repo, and the names of the entries that are left out.

    `composite` is a folder in which this package has saved the tokenizer again. Its files are uploaded instead
    of the folder's own, so that checking them runs only this package's code.
    """
    configs = [path for path in _found(folder, CONFIGS) if not (composite and path.name == CONFIG_FILE)]
    own = [name for name in (*TOKENIZER_FILES, *_CLASS_FILES) if not composite and name != BUNDLE_FILE]
    paths = [*configs, *_found(folder, [*own, *LOADABLE_WEIGHTS, *_OTHERS])]
    if _found(folder, ["*processor_config.json"]):
        paths += _found(folder, SECOND_TOKENIZERS)
    for module in _module_folders(folder):
        paths += _found(module, [*VOCABULARIES, *TEMPLATES, *CONFIGS, *LOADABLE_WEIGHTS])
    for config in configs:
        with _well_formed(config):
            paths += _custom_code(config)
    for index in [path for path in paths if fnmatchcase(path.name, "*.index*.json")]:
        with _well_formed(index):
            paths += _shards(index)
    files: dict[str, Path | bytes] = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    if composite:
        files.update((path.relative_to(composite).as_posix(), path) for path in _found(composite, ["**/*"]))
    if LOADER_FILE in files and not (folder / LOADER_FILE).is_file():
        files[LOADER_FILE] = LOADER_SOURCE.encode()
    taken = {name.partition("/")[0] for name in files}
    return files, [path.name + "/" * path.is_dir() for path in folder.iterdir() if path.name not in taken]


@contextmanager
def _well_formed(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError) as error:
        raise ValueError(f"{path.name} has an entry of the wrong kind ({error}); save it again.") from error


def _found(folder: Path, patterns: Iterable[str]) -> list[Path]:
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return [path for path in paths if path.is_file() and not path.name.startswith(".")]


def _module_folders(folder: Path) -> list[Path]:
    """A sentence-transformers model keeps its pooling and dense layers in folders of their own."""
    if not (folder / _MODULES).is_file():
        return []
    with _well_formed(folder / _MODULES):
        names = {module.get("path") for module in read_config(folder / _MODULES, list)}
    return [path for path in folder.iterdir() if path.name in names]


def _custom_code(config: Path) -> Iterator[Path]:
    """Yield the modules that a config's `auto_map` names, and the modules that they import."""
    auto_map = read_config(config).get("auto_map") or {}
    for entry in auto_map.values() if isinstance(auto_map, dict) else [auto_map]:
        for reference in [entry] if isinstance(entry, str) else filter(None, entry):
            if "--" in reference:  # The code is in another repo.
                continue
            module = config.with_name(reference.partition(".")[0] + ".py")
            if module.is_file():
                yield from map(Path, get_relative_import_files(module))
            # transformers may drop the loader when it saves a copy. That file never varies, so it is restored.
            elif module.name != LOADER_FILE:
                raise FileNotFoundError(
                    f"{config.name} names {module.name}, which is missing; save it again."
                )
            yield module


def _shards(index: Path) -> Iterator[Path]:
    """Yield every file that an index of weights names. The model would not load if one were missing."""
    for shard in sorted(set(read_config(index).get("weight_map", {}).values())):
        if not matches(shard, ("*.safetensors", "*.bin")):
            raise ValueError(f"{index.name} names {shard}, which is not weights beside it; save it again.")
        if not (index.parent / shard).is_file():
            raise FileNotFoundError(f"{index.name} names {shard}, which is missing; save the model again.")
        yield index.parent / shard


def stale_files(present: Collection[str], sent: Collection[str]) -> list[str]:
    """List the repo's files of an older tokenizer or older weights, which could load instead of the new ones."""
    patterns = [*_LOADED_WITH_ANY_TOKENIZER, BUNDLE_FILE, _RUNTIME, LOADER_FILE]
    # If the repo has no ordinary tokenizer, a `vocab.txt` there has another purpose and must stay.
    if "tokenizer.json" in present or (
        BUNDLE_FILE not in present and {CONFIG_FILE, MODEL_CONFIG} & {*present}
    ):
        patterns += VOCABULARIES
    if any(matches(name, WEIGHT_FILES) for name in sent):
        patterns += WEIGHT_FILES
    return sorted(name for name in present if name not in sent and matches(name, patterns))
