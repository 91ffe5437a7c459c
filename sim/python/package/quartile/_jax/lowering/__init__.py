"""From a traced function to a program.

`walk` visits the equations in order. Each goes to the first of these that takes it: `tile_steps`, `control`,
`collectives`, `views`, `formulas`, `arrays` and, for all the rest, `constants` or `host`. They only record, through the `emitter`: the simulator's
compiler simplifies, fuses and places the arrays.
"""

from .choices import Choices
from .program import Lowered, lower

__all__ = ["Choices", "Lowered", "lower"]
