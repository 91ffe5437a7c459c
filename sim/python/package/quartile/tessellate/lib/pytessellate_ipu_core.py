"""The types of TessellateIPU's JSON."""

import base64
import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ._records import Record
from ._strides import ipuGetTransformedOutStride as ipuGetTransformedOutStride
from ._strides import ipuReverseTransformedOutStride as ipuReverseTransformedOutStride


class IpuType(enum.IntEnum):
    BOOL = 1
    CHAR = 2
    UNSIGNED_CHAR = 3
    SHORT = 4
    UNSIGNED_SHORT = 5
    INT = 6
    UNSIGNED_INT = 7
    LONG = 8
    UNSIGNED_LONG = 9
    QUARTER = 10
    HALF = 11
    FLOAT = 12

    @property
    def bytesize(self) -> int:
        if self in (IpuType.BOOL, IpuType.CHAR, IpuType.UNSIGNED_CHAR, IpuType.QUARTER):
            return 1
        return 2 if self in (IpuType.SHORT, IpuType.UNSIGNED_SHORT, IpuType.HALF) else 4


class IpuVertexIOType(enum.IntEnum):
    In = 0
    Out = 1
    InOut = 2


@dataclass
class IpuShapedArray(Record):
    shape: list[int] = field(default_factory=list)
    dtype: IpuType = IpuType.UNSIGNED_CHAR

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Base64Data(Record):
    encoded_data: str = ""

    @property
    def is_empty(self) -> bool:
        return not self.encoded_data

    @property
    def decoded_data(self) -> str:
        return base64.b64decode(self.encoded_data).decode()

    @classmethod
    def from_decoded_data(cls, data: str | bytes) -> Self:
        """Encodes these bytes.

        >>> Base64Data.from_decoded_data(b"abc").encoded_data
        'YWJj'
        """
        return cls.from_encoded_data(base64.b64encode(data.encode() if isinstance(data, str) else data))

    @classmethod
    def from_encoded_data(cls, data: str | bytes) -> Self:
        """Takes text that is base64 already.

        >>> Base64Data.from_encoded_data("YWJj").encoded_data
        'YWJj'
        """
        return cls(data if isinstance(data, str) else data.decode())


@dataclass
class IpuTensorSlice(Record):
    begin: int
    end: int

    @classmethod
    def make_tensor2d_slices(cls, rows: int, width: int) -> list[Self]:
        return [cls(row * width, (row + 1) * width) for row in range(rows)]


@dataclass
class IpuVertexAttributeI32(Record):
    name: str = ""
    value: int = 0


@dataclass
class IpuVertexAttributeF32(Record):
    name: str = ""
    value: float = 0.0

    def __post_init__(self) -> None:
        self.value = float(np.float32(self.value))


@dataclass(init=False)
class IpuVertexIOInfo(Record):
    """A field of a vertex. `vertex_dim2` is 0 for a flat field, negative for a scalar, or else the width of a row."""

    name: str
    iotype: IpuVertexIOType
    aval: IpuShapedArray
    constant_data: Base64Data = field(compare=False)
    slices2d: list[IpuTensorSlice] = field(compare=False)
    is_scalar: bool = field(compare=False)

    def __init__(self, name: str, iotype: IpuVertexIOType, *rest: Any, **named: Any) -> None:
        """After `iotype` come `shape, dtype` or `aval`, and then `vertex_dim2, constant_data` or
        `constant_data, slices2d`."""
        has_aval = "aval" in named or any(isinstance(first, IpuShapedArray) for first in rest[:1])
        names = ["aval"] if has_aval else ["shape", "dtype"]
        data_is_next = any(isinstance(following, Base64Data) for following in rest[len(names) :][:1])
        names += ["constant_data", "slices2d"] if data_is_next else ["vertex_dim2", "constant_data"]
        self.name = name
        self.iotype = iotype
        self._set_contents(**dict(zip(names[: len(rest)], rest, strict=True)), **named)

    def _set_contents(
        self,
        shape: Sequence[int] = (),
        dtype: IpuType = IpuType.UNSIGNED_CHAR,
        aval: IpuShapedArray | None = None,
        vertex_dim2: int = 0,
        constant_data: Base64Data | None = None,
        slices2d: Sequence[IpuTensorSlice] = (),
    ) -> None:
        self.aval = aval or IpuShapedArray(list(shape), dtype)
        self.constant_data = constant_data or Base64Data()
        self.is_scalar = vertex_dim2 < 0
        self.slices2d = list(slices2d)
        if vertex_dim2 > 0:
            self.slices2d = IpuTensorSlice.make_tensor2d_slices(self.aval.size // vertex_dim2, vertex_dim2)

    @property
    def shape(self) -> list[int]:
        return self.aval.shape

    @property
    def dtype(self) -> IpuType:
        return self.aval.dtype

    @property
    def is_constant_input(self) -> bool:
        return not self.constant_data.is_empty


@dataclass
class IpuTileMapEquation(Record):
    pname: str = ""
    vname: str = ""
    tiles: list[int] = field(default_factory=list)
    inputs_info: list[IpuVertexIOInfo] = field(default_factory=list)
    outputs_info: list[IpuVertexIOInfo] = field(default_factory=list)
    attributes_i32: list[IpuVertexAttributeI32] = field(default_factory=list)
    attributes_f32: list[IpuVertexAttributeF32] = field(default_factory=list)
    tmp_space_name: str = ""
    tmp_space_aval: IpuShapedArray = field(default_factory=lambda: IpuShapedArray([0]))
    gp_filename: str = ""
    perf_estimate: int = 0
    sync: bool = False

    @property
    def use_tmp_space(self) -> bool:
        return self.tmp_space_aval.size > 0

    @property
    def num_inputs(self) -> int:
        return len(self.inputs_info)

    @property
    def num_outputs(self) -> int:
        return len(self.outputs_info)

    @property
    def num_inouts(self) -> int:
        return sum(info.iotype == IpuVertexIOType.InOut for info in self.inputs_info)


@dataclass
class TileGatherParams(Record):
    previous_tiles: list[int] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    tiles: list[int] = field(default_factory=list)


@dataclass
class TileDataBarrierParams(Record):
    vname: str = ""
    inputs_tiles: list[list[int]] = field(default_factory=list)
    max_tile: int = 0


@dataclass
class TileConstantParams(Record):
    aval: IpuShapedArray = field(default_factory=IpuShapedArray)
    tiles: list[int] = field(default_factory=list)
    data: Base64Data = field(default_factory=Base64Data)
