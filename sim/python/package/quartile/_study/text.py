"""A study in words."""

import json
import math
from collections.abc import Mapping
from typing import Any

from .. import _native
from .case import Case, Choice
from .search import Recommendation

_MOST_ROWS = 20
_UNITS_FORMATS = {"float8_143", "float8_152"}


def reasons(case: Case, choice: Choice, has_gain: bool, saves_bytes: bool) -> list[str]:
    """Why rounding gains less than it might."""
    choices, fp8 = case.call.choices, set(choice) - {None, "float16"}
    found = []
    if fp8 and choices.device != "c600":
        found.append(f"A {choices.device} has no fp8 unit, so fp8 is cast to float16 in software; only a c600 has one.")
    elif fp8 and not choices.precision.has_half_partials:
        found.append('The fp8 unit has only half partials, so without partials="half" fp8 is cast to float16.')
    elif fp8 - _UNITS_FORMATS:
        found.append("The fp8 unit takes only float8_143 and float8_152, so other formats are cast to float16.")
    elif not has_gain:
        found.append("The products are too small to pay for rounding their operands.")
    if fp8 and not saves_bytes and not choices.residents:
        found.append("No argument is resident, so any weights among them are rounded again in each run.")
    if fp8 and not has_gain and choices.precision.scales is None:
        found.append("Scales are found in each run; fixed ones from `calibrate` take less time.")
    return found if has_gain else ["Rounding saves no cycles here.", *found]


def summary(study: Mapping[str, Any]) -> str:
    before, after = study["unrounded"], study["rounded"]
    rows = [["", "rounded", "unrounded"], [study["measure"], *(f"{each['error']:.3g}" for each in (after, before))]]
    rows += [
        [label, *(f"{each[key]:,}" for each in (after, before))]
        for label, key in (("cycles", "cycles"), ("bytes held", "held_bytes"))
    ]
    if not (before["fits"] and after["fits"]):
        rows.append(["fits", *("yes" if each["fits"] else "no" for each in (after, before))])
    products = sum(scope["products"] for scope in study["by_scope"])
    speed = before["cycles"] / max(after["cycles"], 1)
    headline = f"With {products:,} product{'s' * (products != 1)} rounded, {study['function']} is {speed:.2f} times as fast on {study['device']}"
    return "\n".join([_native.printable(headline), *_aligned(rows), *study["notes"]])


def table(study: Mapping[str, Any]) -> str:
    rows = [["scope, rounded alone", "error", "cycles saved", "bytes saved", "SNR", "clipped", "flushed"]]
    for scope in study["by_scope"][:_MOST_ROWS]:
        ratio = f"{scope['snr_db']:.1f} dB" if scope["snr_db"] < math.inf else "exact"
        saved = f"{scope['cycles_saved']:,}", f"{scope['bytes_saved']:,}"
        rows.append(
            [
                scope["name"],
                f"{scope['error']:.3g}",
                *saved,
                ratio,
                f"{scope['clipped']:.2%}",
                f"{scope['flushed']:.2%}",
            ]
        )
    more = len(study["by_scope"]) - _MOST_ROWS
    return "\n".join(_aligned(rows) + [f'  and {more:,} with smaller errors, in ["by_scope"]'] * (more > 0))


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [list(map(_native.printable, row)) for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join(["", name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]


def advice(found: Recommendation, max_error: float, unrounded_cycles: int) -> str:
    if not any(found.values()):
        return f"No rounding saves cycles within an error of {max_error:.3g}, so this mapping rounds nothing."
    check = "the simulator" if found.fits else "the evaluator, as it does not fit"
    return (
        f"Within an error of {max_error:.3g}, this takes {found.cycles:,} cycles, and is "
        f"{unrounded_cycles / found.cycles:.2f} times as fast as no rounding. Its error is {found.error:.3g}, on {check}."
    )


def as_python(mapping: Mapping[str, str | None]) -> str:
    lines = (
        f"    {json.dumps(glob, ensure_ascii=False)}: {dtype and json.dumps(dtype)},\n"
        for glob, dtype in mapping.items()
    )
    return f"products = {{\n{''.join(lines)}}}"
