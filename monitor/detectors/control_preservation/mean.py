"""The running mean that each part of control preservation keeps."""

from dataclasses import dataclass


@dataclass(slots=True)
class Mean:
    """The mean of the numbers that were added."""

    total: float = 0
    count: int = 0

    @property
    def value(self) -> float | None:
        """None until the first is added."""
        return self.total / self.count if self.count else None

    def add(self, number: float) -> None:
        self.total += number
        self.count += 1
