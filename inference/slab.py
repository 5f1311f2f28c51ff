"""Which part of the brain the T1 models see."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Slab:
    """Axial slices from inferior to superior, in the millimetres of the atlas that the OASIS slices are aligned to."""

    position: float  # of the middle, above the middle of the OASIS slices
    spacing: float
    count: int
    landmark: str = "lateral ventricles"

    @property
    def levels(self) -> list[float]:
        return [self.position + self.spacing * (index - (self.count - 1) / 2) for index in range(self.count)]


SLAB = Slab(position=0.0, spacing=1.0, count=24)
