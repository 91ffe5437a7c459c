"""Search paths in the environment."""

import os


def _append(variable: str, path: str | os.PathLike[str]) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [os.environ.get(variable), os.fspath(path)]))


def env_cpath_append(path: str | os.PathLike[str]) -> None:
    _append("CPATH", path)


def env_path_append(path: str | os.PathLike[str]) -> None:
    _append("PATH", path)
