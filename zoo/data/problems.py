"""What is wrong with a data set, as records that can be listed all at once."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    message: str
    row: int | None = None
    fatal: bool = True

    def at(self, source: object) -> str:
        return f"{source}{f', row {self.row}' if self.row else ''}: {self.message}"
