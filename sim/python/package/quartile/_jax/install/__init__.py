"""Making today's JAX look like the one that TessellateIPU's scripts were written for."""

import importlib
import pkgutil
import sys
from collections import defaultdict

from ... import tessellate
from ..._native import RandomState
from ...codelets import CodeletsLike, as_codelets
from ..function import HostPolicy
from ..target import Chip, installed_random_states
from . import devices, eager, jit, old_names, pmap
from .settings import settings


def install(device: str = "gc200", host: HostPolicy = "warn", codelets: CodeletsLike = None) -> None:
    """From here on, `import tessellate_ipu`, and `jax.jit` for the IPU, mean quartile. The options are `jit`'s.

    It changes JAX for the rest of the process. Calling it again only changes the options of later functions.

    >>> quartile.install(device="bow")
    >>> jax.jit(lambda x: 2 * x, backend="ipu")(np.float32([1, 2])).tolist()
    [2.0, 4.0]
    """
    settings.chip = Chip.named(device)
    installed_random_states.setdefault(settings.chip, defaultdict(RandomState))
    settings.host = host
    settings.codelets = as_codelets(codelets)
    if settings.is_installed:
        return
    settings.is_installed = True
    _alias_modules()
    old_names.restore()
    devices.replace()
    eager.replace()
    jit.replace()
    pmap.replace()


def _alias_modules() -> None:
    inner = pkgutil.walk_packages(tessellate.__path__, f"{tessellate.__name__}.")
    for name in [tessellate.__name__, *(module.name for module in inner)]:
        sys.modules[name.replace(tessellate.__name__, "tessellate_ipu")] = importlib.import_module(name)
