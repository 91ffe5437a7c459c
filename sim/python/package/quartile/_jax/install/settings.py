"""What `install` was told, and the configuration flags of Graphcore's JAX."""

import os
from dataclasses import dataclass, field
from typing import Any

from ...codelets import Codelets
from ...errors import InvalidError
from ..function import HostPolicy
from ..target import Chip


def _default_flags() -> dict[str, Any]:
    return {
        "jax_ipu_use_model": False,
        "jax_ipu_model_num_tiles": None,
        "jax_ipu_device_count": None,
        "jax_ipu_visible_devices": None,
        "jax_platform_name": "",
    }


def _truth(text: str) -> bool:
    no, yes = ("0", "f", "false", "n", "no", "off"), ("1", "t", "true", "y", "yes", "on")
    return (*no, *yes).index(text.lower()) >= len(no)


_PARSERS: dict[str, Any] = {"jax_ipu_use_model": _truth, "jax_ipu_model_num_tiles": int, "jax_ipu_device_count": int}


def flags_in_environment() -> dict[str, Any]:
    """Each flag has a variable with its name in capitals."""
    flags = {}
    for name in _default_flags():
        if text := os.environ.get(name.upper(), "").strip():
            try:
                flags[name] = _PARSERS.get(name, str)(text)
            except ValueError:
                raise InvalidError(f"the environment has {name.upper()}={text!r}, which that flag cannot be") from None
    return flags


@dataclass
class Settings:
    is_installed: bool = False
    chip: Chip = field(default_factory=lambda: Chip.named("gc200"))
    host: HostPolicy = "warn"
    codelets: Codelets = field(default_factory=Codelets)
    flags: dict[str, Any] = field(default_factory=_default_flags)

    @property
    def default_backend(self) -> str:
        return self.flags["jax_platform_name"] or "ipu"


settings = Settings()
