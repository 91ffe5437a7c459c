"""Search paths in the environment."""

import os


def _append(variable: str, path: str | os.PathLike[str]) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [os.environ.get(variable), os.fspath(path)]))


def env_cpath_append(path: str | os.PathLike[str]) -> None:
    """Adds a folder to the end of `CPATH`.

    >>> env_cpath_append("include")
    """
    _append("CPATH", path)


def env_path_append(path: str | os.PathLike[str]) -> None:
    """Adds a folder to the end of `PATH`.

    >>> env_path_append("tools")
    """
    _append("PATH", path)
