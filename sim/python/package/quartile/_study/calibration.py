"""`quartile.calibrate`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from .._jax.function import Function, Options
from .._jax.lowering.jaxprs import arithmetic_of
from ..errors import InvalidError
from ..scales import Outline, Scales
from .case import Case, as_function


def _case(function: Function, batch: Any, number: int) -> Case:
    if isinstance(batch, Mapping):
        return Case(function, (), batch)
    if not isinstance(batch, tuple | list):
        raise InvalidError(
            f"batch {number} is a {type(batch).__name__}, but should be a tuple of arguments, such as `(x,)`"
        )
    return Case(function, batch, {})


def calibrate(function: Callable[..., Any], batches: Iterable[Any], /, **options: Unpack[Options]) -> Scales:
    """Finds a fixed scale for each operand of each product, from its largest magnitude over some batches.

    `function` is a JAX function or a PyTorch module, and the options are those of `jit`. Each batch is a tuple of its
    arguments, or a mapping of its keyword arguments. Give the result to `jit` or `study` as `scales=`.

    >>> x = np.ones((8, 8), np.float32)
    >>> scales = quartile.calibrate(lambda x: x @ x, [(x,), (2 * x,)])
    >>> float(quartile.jit(lambda x: x @ x, products="float8_143", scales=scales)(x)[0, 0])
    8.0
    """
    jitted = as_function(function, {**options, "scales": None})
    outline: Outline | None = None
    peaks: dict[tuple[int, int], float] = {}
    for number, batch in enumerate(batches):
        case = _case(jitted, batch, number)
        products = tuple(added.product.outline for added in case.all_products)
        own = Outline(case.name, dict(arithmetic_of(case.call.plain.jaxpr)), products)
        outline = outline or own
        if difference := outline.difference(own):
            raise InvalidError(f"`{case.name}` is another function for batch 0 than for batch {number}: {difference}")
        for operand in case.interruptibly(case.all_operands):
            product = case.all_products[operand["product"]].product
            if operand["not_finite"]:
                raise InvalidError(
                    f"in batch {number}, an operand of the {product.outline.kind}{product.site} is not finite"
                )
            key = operand["product"], operand["side"]
            peaks[key] = max(peaks.get(key, 0), operand["peak"])
    if outline is None:
        raise InvalidError(f"there are no batches to calibrate `{jitted.name}` with")
    return Scales(outline, [(peaks.get((index, 0)), peaks.get((index, 1))) for index in range(len(outline.products))])
