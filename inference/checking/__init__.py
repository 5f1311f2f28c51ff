"""The input check: whether the pixels show what a task needs, whatever the tags say."""

from inference.checking.reference import shipped_reference
from inference.checking.verdict import judge
from inference.scans import Scan, ScanKind


def check_pixels(scan: Scan, kind: ScanKind | None) -> tuple[str, ...]:
    """Return warnings, or raise `Refused`. With no `kind`, accept what any task for real scans would."""
    return judge(scan, kind, shipped_reference())
