"""The results as `zoo.benchmark` returns them: for a notebook, for pandas and as JSON."""

from typing import Any

from zoo._util.escaping import view
from zoo.leaderboard import grids
from zoo.leaderboard.output import records
from zoo.leaderboard.results import Results


class Leaderboard(Results):
    def to_json(self) -> dict[str, Any]:
        """Return what results.json holds."""
        return self.model_dump(mode="json")

    def to_records(self) -> list[dict[str, Any]]:
        """Return the lines of results.csv."""
        return records(self)

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and dict(self) == dict(other)

    def __repr__(self) -> str:
        tables = "; ".join(f"{table.title}: {len(table.rows)} rows" for table in self.tables)
        return f"<Leaderboard {tables}>"

    def _repr_html_(self) -> str:
        shown = [
            view(g.title, g.header, g.rows, g.notes, g.lead)
            for g in map(grids.ranking, self.tables)
        ]
        return "".join([*shown, view("", notes=grids.closing_notes(self))])
