"""`quartile cast`, from Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._callers import warn
from ._figures import Figures, PathLike
from ._interrupt import interruptibly
from ._runner import checked_seed
from .errors import CastWarning, InvalidError
from .fp8._casts import Overflow, format_of, saturates


class CastSummary(Figures):
    """What a cast did, under the keys of `quartile cast --report`. It prints as the command's table."""

    def __init__(self, text: str, json: str, files: Sequence[str]) -> None:
        self._inputs = files
        self._text = text
        self._json_text = json

    def _json(self) -> str:
        return self._json_text

    def __repr__(self) -> str:
        return self._text.rstrip()


def type_name(dtype: DTypeLike) -> str:
    try:
        return format_of(dtype) or np.dtype(dtype).name
    except TypeError:
        raise InvalidError(f"{dtype!r} is not a float type") from None


def _globs(globs: str | Iterable[str]) -> list[str]:
    return [globs] if isinstance(globs, str) else list(globs)


def cast(
    input: PathLike,
    output: PathLike,
    to: DTypeLike,
    *,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    scales: str | None = None,
    log2_scale: int | Literal["auto"] | None = None,
    layout: Literal["quartile", "compressed-tensors"] | None = None,
    keep_codes: bool = False,
    overflow: Overflow | None = None,
    rounding_seed: int | None = None,
    stored_as: DTypeLike | None = None,
    compress: bool = False,
    overwrite: bool = False,
) -> CastSummary:
    """Casts a `.npy`, `.npz` or `.safetensors` file, or a model's folder, to or from fp8.

    The options are the command's. `scales` is "tensor", "row", "block=RxC" or "mx". A `rounding_seed` rounds
    stochastically, and `stored_as` is `--from`. Each notice of the summary is also a `CastWarning`.

    >>> np.savez("wide.npz", weight=np.float32([[0.5, 3.1]]))
    >>> summary = quartile.cast("wide.npz", "fp8.npz", "float8_143", scales="row")
    >>> sorted(np.load("fp8.npz"))
    ['weight', 'weight_scale']
    """
    if scales is not None and log2_scale is not None:
        raise InvalidError("give scales or log2_scale, not both")
    if log2_scale == "auto":
        scales, log2_scale = "tensor", None
    options = {
        "to": type_name(to),
        "stored_as": None if stored_as is None else type_name(stored_as),
        "include": _globs(include),
        "exclude": _globs(exclude),
        "log2_scale": log2_scale,
        "scales": scales,
        "layout": layout,
        "keep_codes": keep_codes,
        "saturate": None if overflow is None else saturates(overflow),
        "rounding_seed": checked_seed(rounding_seed),
        "compress": compress,
        "overwrite": overwrite,
    }
    cancel = _native.Cancel()
    paths = os.fspath(input), os.fspath(output)
    text, json, notices = interruptibly(lambda: _native.cast_files(*paths, options, cancel), cancel.cancel)
    for notice in notices:
        warn(notice, CastWarning)
    in_folders = [str(file) for path in paths for file in Path(path).absolute().rglob("*")]
    return CastSummary(text, json, [*map(os.path.abspath, paths), *in_folders])
