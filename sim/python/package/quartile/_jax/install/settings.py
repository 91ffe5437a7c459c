"""What `install` was told, and the configuration flags of Graphcore's JAX."""

from dataclasses import dataclass, field
from typing import Any

from ...codelets import Codelets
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
