"""Figures with their intervals, and the table of them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    windows: int | None = None
    seconds: float | None = None
    seed: int = 1
    pin: bool = False
    scale: float = 1

    def count(self, default: int) -> int:
        """How many windows or repetitions to take."""
        return self.windows or default

    def length(self, default: float) -> float:
        """How many seconds one of them lasts."""
        return self.seconds or default

    def size(self, default: int) -> int:
        """How large the input is."""
        return round(default * self.scale)


def _student_t(freedom: int) -> float:
    """The 97.5th percentile; beyond the table, within 0.01 by a series in 1/freedom."""
    table = (12.706, 4.303, 3.182, 2.776, 2.571)
    return table[freedom - 1] if freedom <= len(table) else 1.96 + 2.372 / freedom + 3.2 / freedom**2


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float | None = None  # half of the 95% interval

    @staticmethod
    def mean(values: Sequence[float]) -> "Estimate":
        if len(values) < 2:
            return Estimate(values[0])
        error = statistics.stdev(values) / math.sqrt(len(values))
        return Estimate(statistics.fmean(values), _student_t(len(values) - 1) * error)

    def text(self, unit: str) -> str:
        digits = 0 if abs(self.value) >= 100 else 1 if abs(self.value) >= 10 else 2
        interval = "" if self.margin is None else f" ± {self.margin:.{digits}f}"
        return f"{self.value:.{digits}f}{interval}{'' if unit == '%' else ' '}{unit}"


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    ours: Estimate
    peer: Estimate | None = None
    peer_name: str = "dotnet-trace"
    at_most: float | None = None
    at_least: float | None = None

    def goal(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        return ", ".join(f"{sign} {bound:.4g}" for sign, bound in bounds if bound is not None)

    def verdict(self) -> str:
        """A goal inside the interval is neither met nor missed."""
        if not self.goal():
            return ""
        low, high = (self.ours.value + sign * (self.ours.margin or 0) for sign in (-1, 1))
        least = -math.inf if self.at_least is None else self.at_least
        most = math.inf if self.at_most is None else self.at_most
        if least <= low and high <= most:
            return "met"
        return "missed" if high < least or low > most else "within noise"

    def cells(self) -> list[str]:
        peer = f"{self.peer.text(self.unit)} ({self.peer_name})" if self.peer else ""
        return [self.name, self.goal(), self.ours.text(self.unit), peer, self.verdict()]


def table(rows: Sequence[Row]) -> str:
    """Markdown that also reads well in a terminal."""
    lines = [["", "Goal", "hotprobe (95% interval)", "Peer", "Verdict"], *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
