"""The base of the types of the wire format, whose fields are their JSON keys."""

import dataclasses
import enum
import functools
import json
import operator
import typing
from typing import Any, Self

from ... import _native


class Record:
    """A dataclass that converts whatever a field is set to, so that sequences read back as lists."""

    def __setattr__(self, name: str, value: Any) -> None:
        record: type = type(self)
        kind = _kinds(record).get(name)
        super().__setattr__(name, value if kind is None else _converted(value, kind))

    def to_json_str(self) -> str:
        """The JSON that TessellateIPU writes for it.

        >>> Base64Data("YWJj").to_json_str()
        '{"encoded_data":"YWJj"}'
        """
        return _native.canonical_json(type(self).__name__, json.dumps(self, default=_plain))

    @classmethod
    def from_json_str(cls, text: str) -> Self:
        """Reads what `to_json_str` wrote.

        >>> Base64Data.from_json_str('{"encoded_data": "YWJj"}').encoded_data
        'YWJj'
        """
        return cls._from_plain(json.loads(_native.canonical_json(cls.__name__, text)))

    @classmethod
    def _from_plain(cls, fields: dict[str, Any] | None) -> Self:
        """Empty base64 data is written as null."""
        record = cls.__new__(cls)
        for name, value in (fields or {"encoded_data": ""}).items():
            setattr(record, name, value)
        return record


@functools.cache
def _kinds(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)


def _plain(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _converted(value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) is list:
        return [_converted(item, typing.get_args(kind)[0]) for item in value]
    if kind is int:
        return int(operator.index(value))
    if kind is str and isinstance(value, bytes):
        return value.decode()
    if kind in (bool, float) or issubclass(kind, enum.Enum):
        return kind(value)
    if issubclass(kind, Record) and (value is None or isinstance(value, dict)):
        return kind._from_plain(value)
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value
