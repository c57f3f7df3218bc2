"""What every benchmark returns, and where it finds and keeps its inputs."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CACHE = ROOT / "build" / "bench"


@dataclass(frozen=True)
class Row:
    """One cost beside its peer's. Lower is better; the goal is the largest ratio allowed."""

    work: str
    peer: str
    unit: str
    ours: float
    theirs: float
    goal: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        verdict = "met" if self.ratio <= self.goal else "missed"
        return (
            f"| {self.work} | {self.ours:.3g} {self.unit} | {self.peer} "
            f"| {self.theirs:.3g} {self.unit} | {self.ratio:.3g} | {self.goal:.3g}, {verdict} |"
        )
