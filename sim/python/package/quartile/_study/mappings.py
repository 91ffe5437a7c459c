"""A short mapping for `products=`, from the type that each product is to have."""

import glob
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from .. import _scopes
from .._jax.lowering.sites import Site
from .case import Choice


def mapping_for(sites: Sequence[Site], choice: Choice) -> dict[str, str | None]:
    """It goes from `*` to ever narrower globs, and has only those that change something."""
    # For each name, the products that are in just that scope or on that line, and all those that it takes in.
    own, within = defaultdict(list), defaultdict(list)
    for index, site in enumerate(sites):
        scope = _scopes.as_written(site.shown_scope)
        own[scope or site.source].append(index)
        for name in filter(None, [site.source, *itertools.accumulate(scope.split("/"), "{}/{}".format)]):
            within[name].append(index)
    lines = [name for name in own if name and any(site.source == name for site in sites)]
    scopes = sorted(within.keys() - {site.source for site in sites}, key=lambda name: (within[name][0], len(name)))

    def commonest(products: Sequence[int]) -> str | None:
        return Counter(choice[index] for index in products).most_common(1)[0][0]

    mapping = {"*": commonest(own.get(None) or range(len(sites)))}
    given = [mapping["*"]] * len(sites)
    for name in [*lines, *scopes]:
        deciding = own.get(name) or within[name]
        wanted = commonest(deciding)
        if sum(choice[index] == wanted for index in deciding) > sum(
            choice[index] == given[index] for index in deciding
        ):
            mapping[glob.escape(name)] = wanted
            for index in within[name]:
                given[index] = wanted
    return mapping
