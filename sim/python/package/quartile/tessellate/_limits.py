"""TessellateIPU reports most broken limits as failed assertions."""


def require(condition: object, message: str) -> None:
    """Unlike `assert`, it stays under `python -O`."""
    if not condition:
        raise AssertionError(message)
