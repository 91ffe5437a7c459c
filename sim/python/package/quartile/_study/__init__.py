"""What rounding does to a function: `calibrate` and `study`.

A `case` is one call, which the simulator's evaluator works out under any choice of rounding. `figures` goes through its
scopes, `search` finds the best of them to round, `mappings` writes that choice as globs, and `text` words it all.
"""

from .calibration import calibrate
from .findings import Study, study
from .search import Recommendation

__all__ = ["Recommendation", "Study", "calibrate", "study"]
