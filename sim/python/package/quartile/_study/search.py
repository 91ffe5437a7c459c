"""The search for the scopes that save the most cycles within an error."""

import bisect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import RunWarning
from .case import Case, Choice
from .figures import Group, Grouping, only
from .mappings import mapping_for
from .measures import Errors
from .progress import Progress

# After the longest run of the best scopes that will do, so many further ones are tried one at a time.
_MOST_SINGLE_TRIALS = 12


class Recommendation(dict[str, str | None]):
    """A mapping for `products=`, with the `error` and the `cycles` that it was found to have."""

    error: float
    cycles: int
    fits: bool


@dataclass(frozen=True)
class Search:
    case: Case
    errors: Errors
    grouping: Grouping
    # What was studied, and the error of rounding each of its groups alone.
    choice: Choice
    alone: Mapping[Group, float]
    unrounded_error: float
    max_error: float
    progress: Progress

    def best(self) -> Recommendation | None:
        """There is none if the error is too large with nothing rounded."""
        unrounded = only([], self.choice)
        found = [self._checked(unrounded)]
        # The scopes that cannot take fp8 may still gain from float16.
        in_halves = only([], self.choice, "float16")
        has_float32 = any(added.product.settings["result"] == "float32" for added in self.case.products)
        otherwise = "float16" if has_float32 and self._will_do(in_halves) else None
        chosen = self._fill(self._ranked(otherwise), otherwise)
        found.append(self._checked_with_fewer(chosen, otherwise))
        if self._will_do(self.choice):
            found.append(self._checked(self.choice))
        valid = [each for each in found if each is not None]
        return min(valid, key=lambda each: (not each.fits, each.cycles), default=None)

    def _mapping(self, choice: Choice) -> dict[str, str | None]:
        return mapping_for([added.product.site for added in self.case.products], choice)

    def _will_do(self, choice: Choice) -> bool:
        self.progress.say(f"Trying {sum(map(bool, choice))} rounded products of {self.case.name}")
        return self.errors.of(self.case.interruptibly(lambda: self.case.outputs(choice))) <= self.max_error

    def _ranked(self, otherwise: str | None) -> list[Group]:
        """The groups that save cycles, by the error that each adds for a cycle."""
        groups = list(self.alone)
        choices = only([], self.choice, otherwise), self.choice
        before, after = (self.case.planned(self._mapping(choice)).runner.report for choice in choices)
        saved = dict(zip(groups, self.grouping.cycles_saved(groups, before, after), strict=True))
        useful = [group for group in groups if saved[group] > 0 and self.alone[group] <= self.max_error]
        return sorted(
            useful, key=lambda group: self.errors.added(self.alone[group], self.unrounded_error) / saved[group]
        )

    def _fill(self, ranked: Sequence[Group], otherwise: str | None) -> list[Group]:
        def is_too_many(count: int) -> bool:
            return not self._will_do(only(ranked[:count], self.choice, otherwise))

        count = bisect.bisect_left(range(1, len(ranked) + 1), True, key=is_too_many)
        chosen = list(ranked[:count])
        for group in sorted(ranked[count + 1 :], key=self.alone.__getitem__)[:_MOST_SINGLE_TRIALS]:
            if self._will_do(only([*chosen, group], self.choice, otherwise)):
                chosen.append(group)
        return chosen

    def _checked_with_fewer(self, chosen: Sequence[Group], otherwise: str | None) -> Recommendation | None:
        """The tiles sum in another order, so their error can be just over the evaluator's."""
        dropped = 1
        while (found := self._checked(only(chosen, self.choice, otherwise))) is None and chosen:
            chosen, dropped = chosen[:-dropped], 2 * dropped
        return found

    def _checked(self, choice: Choice) -> Recommendation | None:
        """The mapping is planned as the user's would be, and simulated if it fits."""
        self.progress.say(f"Simulating {self.case.name} with {sum(map(bool, choice))} rounded products")
        found = Recommendation(self._mapping(choice))
        planned = self.case.planned(found)
        found.cycles, found.fits = planned.runner.report["cycles"]["total"], planned.runner.report["fits"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunWarning)
            outputs = self.case.simulated(planned) if found.fits else self.case.outputs(self.case.choice_of(found))
        found.error = self.errors.of(outputs)
        return found if found.error <= self.max_error else None
