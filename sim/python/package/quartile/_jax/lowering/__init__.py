"""From a traced function to a program.

`walk` visits the equations in order. Each goes to the first of these that takes it: `tile_steps`, `control`, `views`,
constant folding, `scalars`, `formulas`, `arrays` and, for all the rest, `host`. They add their steps through the
`emitter`.
"""

from .choices import Choices
from .program import Lowered, lower

__all__ = ["Choices", "Lowered", "lower"]
