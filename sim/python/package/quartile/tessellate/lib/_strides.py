"""The form in which the matrix unit's vertices take their output stride."""


def _bias(has_float_partials: bool, units: int) -> int:
    return (-6 if has_float_partials else -4) - (8 if units > 8 else 0)


def ipuGetTransformedOutStride(
    outStride: int, outChansPerGroup: int, numConvUnitsRequired: int, isPartialsFloat: bool, flipOut: bool
) -> int:
    step = outStride * outChansPerGroup
    return _bias(isPartialsFloat, numConvUnitsRequired) + (-step if flipOut else step)


def ipuReverseTransformedOutStride(
    transformedOutStride: int, accumTypeIsFloat: bool, numConvUnits: int, outChansPerGroup: int
) -> tuple[bool, int]:
    """Whether the output is flipped, and its stride."""
    step = transformedOutStride - _bias(accumTypeIsFloat, numConvUnits)
    return step < 0, abs(step) // outChansPerGroup
