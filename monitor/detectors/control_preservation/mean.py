from dataclasses import dataclass


@dataclass(slots=True)
class Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float) -> float:
        """Returns the mean so far."""
        self.total, self.count = self.total + value, self.count + 1
        return self.total / self.count
