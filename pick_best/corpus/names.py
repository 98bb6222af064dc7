"""Names for the sources of a corpus that do not show where its files are kept."""

import os

from .records import Damage
from .sources import HUB_PREFIX, parse_dataset


def short_names(sources: list[str]) -> dict[str, str]:
    """Map each file to its path below the common folder of all, so that no home folder ends up in a dataset."""
    paths = {source: path for source in sources if (path := local_path(source))}
    root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths.values()] or [""])
    return {
        source: source.replace(paths[source], os.path.relpath(paths[source], root), 1)
        if source in paths
        else source
        for source in sources
    }


def local_path(source: str) -> str | None:
    """Return the source's file, or the folder that `hf:FOLDER` names, or None for a dataset on the Hub."""
    if not source.startswith(HUB_PREFIX):
        return source
    name = parse_dataset(source)[0]
    return name if os.path.isdir(name) else None


def renamed(damage: Damage, source: str, name: str) -> Damage:
    """Replace the source's path with its short name, also inside an error message of the operating system."""
    return Damage(damage.source.replace(source, name), damage.place, damage.cause.replace(source, name))
