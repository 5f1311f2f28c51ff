"""Which series each kind of task takes, which it prefers, and what it warns of."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from inference.reading.anatomy import CHEST, HEAD
from inference.reading.candidates import Candidate, Form, Grid, View
from inference.scans import ScanKind, Weighting

# Millimetres left-right, back-front and bottom-top. An adult's brain measures about 135 x 170 x 115.
_LEAST_EXTENT = (100, 110, 70)
_WHOLE_EXTENT = (120, 145, 100)
_MOST_EXTENT = 1000
_THICK = 3.0  # mm between slices

Rank = tuple[float, ...]  # the greater is preferred


@dataclass(frozen=True)
class Rule:
    objection: Callable[[Candidate], str]  # why the task cannot use a series, or ""
    rank: Callable[[Candidate], Rank]
    cautions: Callable[[Candidate], list[str]]
    preference: str  # completes "This task prefers"
    stacks_pictures: bool  # whether a folder of plain images is one scan


def _region_objection(candidate: Candidate, wanted: str) -> str:
    if not candidate.regions or wanted in candidate.regions:
        return ""
    return f"Its tags name another body part: {', '.join(sorted(candidate.regions))}. This task needs the {wanted}."


def _covers(grid: Grid | None, extent: tuple[int, ...]) -> bool:
    return grid is not None and all(have >= need for have, need in zip(grid.extent, extent, strict=True))


def _extent_in_words(grid: Grid) -> str:
    return " x ".join(f"{length:.0f}" for length in grid.extent) + " mm"


def _brain_objection(candidate: Candidate) -> str:
    if candidate.form is Form.FILM and candidate.modality:
        return f"It is a radiograph (X-ray, modality {candidate.modality}). This task needs an MRI of the brain."
    if objection := _region_objection(candidate, HEAD):
        return objection
    if (grid := candidate.grid) is None or candidate.damage:
        return ""
    if max(grid.extent) > _MOST_EXTENT:
        return f"It measures {_extent_in_words(grid)}, far more than a head. Check its voxel size."
    if not _covers(grid, _LEAST_EXTENT):
        return f"It covers only {_extent_in_words(grid)}, which is not a whole brain. Send the complete series."
    return ""


def _t1_objection(candidate: Candidate) -> str:
    if objection := _brain_objection(candidate):
        return objection
    if candidate.form in (Form.SLICES, Form.FILM):
        held = "a single slice" if candidate.images == 1 else f"{candidate.images} slices that form no volume"
        return f"It holds {held}, and this task needs the whole head. Send the complete series."
    return ""


def _brain_rank(order: tuple[Weighting, ...]) -> Callable[[Candidate], Rank]:
    def rank(candidate: Candidate) -> Rank:
        spacing = candidate.grid.spacing if candidate.grid else (math.inf,)
        return (
            candidate.form is Form.VOLUME,
            -order.index(candidate.weighting),
            not candidate.damage,  # after the weighting, so that a broken T1 is not quietly replaced by a T2
            _covers(candidate.grid, _WHOLE_EXTENT),
            max(spacing) <= _THICK,
            candidate.original,
            # With no tags, a finer grid is no sign of being the scan that was meant.
            -round(math.prod(spacing), 2) if candidate.patient else 0,
            candidate.images if candidate.patient else 0,
            candidate.number,  # a scan is repeated because the first attempt was poor
        )

    return rank


def _brain_cautions(expected: tuple[Weighting, ...]) -> Callable[[Candidate], list[str]]:
    def cautions(candidate: Candidate) -> list[str]:
        found = []
        if candidate.weighting not in (*expected, Weighting.UNKNOWN):
            found.append(f"The scan is {candidate.weighting}, and this task is meant for {expected[0]}.")
        if candidate.form is Form.SLICES:
            found.append(f"The result rests on {candidate.images} slice(s), and not on a volume of the whole brain.")
        if grid := candidate.grid:
            step, length = max(zip(grid.spacing, grid.extent, strict=True))
            if step > _THICK:
                found.append(f"The scan has {length / step:.0f} thick slices, {step:.1f} mm apart.")
            if not _covers(grid, _WHOLE_EXTENT):
                found.append(f"The scan covers {_extent_in_words(grid)}, and may leave out part of the brain.")
        return found

    return cautions


def _film_objection(candidate: Candidate) -> str:
    if candidate.form in (Form.VOLUME, Form.SLICES):
        what = "an MRI" if candidate.modality == "MR" else "a volume or a slice of one"
        return f"It is {what}. This task needs a frontal chest X-ray."
    if candidate.images > 1:
        return f"It holds {candidate.images} images. This task needs one frontal chest X-ray."
    if objection := _region_objection(candidate, CHEST):
        return objection
    if candidate.view is View.OTHER:
        return "It is a lateral, oblique or decubitus view. This task needs a frontal (PA or AP) chest X-ray."
    return ""


def _film_rank(candidate: Candidate) -> Rank:
    return (
        candidate.view is not View.UNKNOWN,
        not candidate.damage,
        candidate.original,
        candidate.view is View.PA,
        CHEST in candidate.regions,
        -candidate.number,  # the frontal film is taken first, and processed copies follow it
        -candidate.instance,
    )


def _phantom_objection(candidate: Candidate) -> str:
    if candidate.form is Form.PICTURES and candidate.images == 1:
        return ""
    return "This task takes one generated phantom image, and never a patient's scan."


_OTHERS = (Weighting.UNKNOWN, Weighting.FLAIR, Weighting.T2, Weighting.PD)
_PLAIN_FIRST = (Weighting.T1, Weighting.T1_CONTRAST)
_CONTRAST_FIRST = (Weighting.T1_CONTRAST, Weighting.T1)

RULES = {
    ScanKind.BRAIN_T1: Rule(
        _t1_objection,
        _brain_rank(_PLAIN_FIRST + _OTHERS),
        _brain_cautions((Weighting.T1,)),
        "a whole-head T1 without contrast, in thin slices",
        stacks_pictures=True,
    ),
    ScanKind.BRAIN_MRI: Rule(
        _brain_objection,
        _brain_rank(_CONTRAST_FIRST + _OTHERS),
        _brain_cautions(_CONTRAST_FIRST),
        "a whole-head T1 after contrast, in thin slices",
        stacks_pictures=True,
    ),
    ScanKind.CHEST_FILM: Rule(_film_objection, _film_rank, lambda _: [], "the first PA film", stacks_pictures=False),
    ScanKind.PHANTOM: Rule(_phantom_objection, lambda _: (), lambda _: [], "one image", stacks_pictures=False),
}


def _likeliest_rule(candidate: Candidate) -> Rule:
    if candidate.form is Form.FILM:
        return RULES[ScanKind.CHEST_FILM]
    is_plain_t1 = candidate.form is Form.VOLUME and candidate.weighting is not Weighting.T1_CONTRAST
    return RULES[ScanKind.BRAIN_T1 if is_plain_t1 else ScanKind.BRAIN_MRI]


ANY_TASK = Rule(
    lambda candidate: _likeliest_rule(candidate).objection(candidate),
    lambda candidate: (
        (0, *_film_rank(candidate)) if candidate.form is Form.FILM else (1, *RULES[ScanKind.BRAIN_T1].rank(candidate))
    ),
    lambda candidate: _likeliest_rule(candidate).cautions(candidate),
    "a whole-head T1, then any brain MRI, then a PA film",
    stacks_pictures=True,
)
