"""What a measure can be in a living person. The bounds catch wrong units and failed runs, not disease."""

import re
from dataclasses import dataclass
from functools import lru_cache

from inference.measures.names import ETIV, MMSE, MOCA, SUBCORTICAL_VOLUMES


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    unit: str = ""


_RANGES = {  # the first pattern that matches a whole name holds
    r"[lr]h_.*_thickness": Range(0.5, 7, "mm"),
    ETIV: Range(400_000, 3_000_000, "mm³"),
    r"(Left|Right)-(Thalamus|Caudate|Putamen|Hippocampus|VentralDC)": Range(200, 30_000, "mm³"),
    r"(Left|Right)-(Pallidum|Amygdala)": Range(30, 10_000, "mm³"),
    r"(Left|Right)-Cerebellum-.*|Brain-Stem": Range(1_000, 150_000, "mm³"),
    r"(Left|Right)-Lateral-Ventricle": Range(300, 500_000, "mm³"),
    "|".join(SUBCORTICAL_VOLUMES): Range(0, 300_000, "mm³"),
    f"{MOCA}|{MMSE}": Range(0, 30, "points"),
    "CDR": Range(0, 3),
    "nWBV": Range(0.3, 1),
}
_CM3 = 1000  # mm³


def checked(name: str, value: float) -> float | None:
    """The value in the measure's unit, or None if it stands for no value. Raises a ValueError if it cannot be."""
    if (range := _range(name)) is None or range.low <= value <= range.high:
        return value
    if value == 0:  # FreeSurfer's tables give 0 for a region that it did not find
        return None
    in_cm3 = range.unit == "mm³" and range.low <= value * _CM3 <= range.high
    if in_cm3 and name == ETIV:  # as OASIS gives it. No other unit fits such a value.
        return value * _CM3
    expected = f"{range.low:,.10g} to {range.high:,.10g} {range.unit}".strip()
    advice = (
        "It looks like cm³ or a share of the head: give mm³." if in_cm3 else "Check its unit and how it was measured."
    )
    raise ValueError(f"{value:,.7g} is outside {expected}. {advice}")


@lru_cache(4096)
def _range(name: str) -> Range | None:
    return next((range for pattern, range in _RANGES.items() if re.fullmatch(pattern, name)), None)
