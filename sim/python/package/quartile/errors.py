"""The exceptions and warnings of quartile."""


class Error(Exception):
    """The base of all quartile's exceptions."""


class InvalidError(Error, ValueError):
    """A program, an argument or a file is wrong, or passes a limit."""


class OperandError(InvalidError, TypeError):
    """A vertex does not take operands of this number, shape or dtype."""


class NotModelledError(Error, NotImplementedError):
    """The simulator has no model of what was asked for."""


class HostStepError(NotModelledError):
    """A function has operations with no form on the tiles, and `host="error"` refuses them."""


class InternalError(Error):
    """A bug in quartile."""


class Fault(Error, RuntimeError):
    """A well-formed program failed on the chip.

    `tile` is None for work on the host, and `chip` if there is only one. `source` is `FILE:LINE`.
    """

    def __init__(
        self,
        message: str,
        step: str = "",
        tile: int | None = None,
        scope: str | None = None,
        source: str | None = None,
        chip: int | None = None,
    ) -> None:
        super().__init__(message)
        self.step = step
        self.tile = tile
        self.scope = scope
        self.source = source
        self.chip = chip


class OutOfMemoryError(Fault):
    """A tile cannot hold its data. The message names the largest values, and where they were made."""


class HostStepWarning(UserWarning):
    """Part of a function runs on the host, so its memory and cycles are not in the report."""


class WideningWarning(UserWarning):
    """A function has bfloat16, which the chip lacks, so it is held as float32 and rounded after each operation."""


class RunWarning(UserWarning):
    """A run did something that the chip would pass over in silence, or a step is one that it would refuse."""


class CastWarning(UserWarning):
    """A cast of a file lost values, assumed a scale, or copied something that it could not read."""
