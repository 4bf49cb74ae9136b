"""The words of ours that a reader of the tables may not know."""

from zoo.evaluation import floors
from zoo.leaderboard.results import Row, Table

BELOW, SEEN = "†", "‡"

TRACKS = {
    "image": "On the image track, a model is given the pixels alone.",
    "boxes": "On the boxes track, a model is given each object's class and box, as annotated.",
    "links": "On the links track, a model is given each object's class and box, and which "
    "instruments act. That gives away part of the answer.",
}
FLOOR = (
    "A floor is a simple method that needs no language model, or no true input. A model has shown "
    "something only if it beats every floor."
)
FLOORS = {
    floors.COMMONEST: "Says the commonest training caption, whatever the input.",
    floors.NEAREST: "Says the caption of the most similar training sample.",
    floors.LINEAR: "Picks one of the training captions, by logistic regression.",
    floors.CLASSES: "Picks one of the training captions, by logistic regression on which classes "
    "are in view, without their boxes.",
    floors.STANDARDISED: "Picks one of the training captions, by logistic regression on inputs "
    "that are scaled to unit variance.",
}


def units(groups: int, samples: int) -> tuple[str, str]:
    """Name one and several of the things that count as independent."""
    if groups == samples:
        return "sample", "samples"
    return "video or patient", "videos or patients"


def method(table: Table) -> str:
    return (
        "A difference gets a verdict only if it exceeds its margin, which is what chance could "
        "give. The margin comes from a paired sign-flip test over "
        f"{units(table.groups, table.count)[1]}, corrected for every pair of rows in the table, "
        "and grows with the spread over seeds."
    )


def marks(row: Row) -> str:
    return f" {BELOW}" * (row.beats_floors is False) + f" {SEEN}" * bool(row.seen)


def scope(table: Table) -> str:
    one, several = units(table.groups, table.count)
    groups = f"one {one}" if table.groups == 1 else f"{table.groups:,} {several}"
    return f"{table.count:,} samples{f' from {groups}' * (0 < table.groups < table.count)}."


def terms(table: Table) -> dict[str, str]:
    """Explain each term and mark that this table uses."""
    rows, label = table.rows, table.columns[table.rank_by]
    seeds = max(len(row.seeds) for row in rows)
    _, several = units(table.groups, table.count)
    known = {
        "+ SCST": any(row.name.endswith(" + SCST") for row in rows)
        and "The same model after self-critical sequence training, which rewards whole sentences "
        "for their score. It follows XE (cross-entropy), which trains word by word.",
        "±": seeds > 1
        and f"Scores are means over {seeds} seeds, that is, runs from different random starts. "
        "This is their standard deviation.",
        "Interval": any(row.intervals for row in rows)
        and f"The 95% interval of {label} over {several}. With few of them it is wide, "
        "and can run past the ends of the scale.",
        BELOW: any(row.beats_floors is False for row in rows)
        and f"Its {label} is no higher than the best floor's. A row without this mark may still be "
        "ahead by chance alone.",
        SEEN: any(row.seen for row in rows)
        and "Scored on data that its weights had already seen, so its scores are too high.",
        "Parameters": any(row.parameters for row in rows)
        and "The model's own weights. A frozen backbone counts only if the model stores it, or is "
        "a vision-language model.",
    }
    return {term: meaning for term, meaning in known.items() if meaning}
