"""The wording of a note. It is plain data, so a stranger's runs no code."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Formatter
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from zoo import limits
from zoo.errors import ZooError, explain, suggest
from zoo.files import check_version, parse_toml, read_text
from zoo.phases import Procedure

FORMAT_VERSION = 1


def pieces(sentence: str) -> list[tuple[str, str | None]]:
    """Part a sentence into its plain words, each with the placeholder that follows them, if any."""
    try:
        parsed = list(Formatter().parse(sentence))
    except ValueError:
        raise ValueError("a brace is not matched. Write {{ or }} for a brace itself") from None
    if any(form or conversion for _, _, form, conversion in parsed):
        raise ValueError("a placeholder is only a name in braces, such as {start}")
    return [(words, name) for words, name, _, _ in parsed]


def _holding(*known: str) -> AfterValidator:
    def check(sentence: str) -> str:
        for _, name in pieces(sentence):
            if name is not None and name not in known:
                offered = ", ".join(f"{{{each}}}" for each in known) or "none"
                raise ValueError(f"{{{name}}} is not a placeholder here. There are: {offered}")
        return sentence

    return AfterValidator(check)


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Write something, or delete the line")
    return " ".join(text.split())


def _distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise ValueError(f"{repeated[0]!r} is there twice")
    return labels


Line = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Plain = Annotated[Line, _holding()]
Timed = Annotated[Line, _holding("start", "end")]
Blanks = Annotated[tuple[Plain, ...], Field(max_length=100), AfterValidator(_distinct)]
Seconds = Annotated[float, Field(ge=0, le=3600)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PhaseWording(_Table):
    title: Plain
    text: Timed | None = None
    blanks: Blanks = ()


class EventWording(_Table):
    title: Plain
    text: Timed | None = None
    not_seen: Plain | None = None


class ClipRule(_Table):
    title: Plain = "For review"
    events: tuple[str, ...] = ()
    """The clip is of the first of these that was seen."""
    before: Seconds = 120
    after: Seconds = 30


class Phrases(_Table):
    """What any note may have to say."""

    instruments: Annotated[Line, _holding("instruments")] = "Instruments seen: {instruments}."
    event: Annotated[Line, _holding("event", "start", "end")] = (
        "{event} was seen between {start} and {end}."
    )
    event_not_seen: Annotated[Line, _holding("event")] = "{event} was not seen."
    not_seen: Plain = "Not seen."
    unnamed: Plain = "Step not recognised"
    unsure_start: Timed = "This step may have started anywhere between {start} and {end}."
    too_long: Annotated[Line, _holding("usual")] = "Far longer than the usual {usual}."
    out_of_order: Annotated[Line, _holding("step")] = "Out of order: it usually follows “{step}”."
    cut_off: Plain = "The recording stops during this step."
    partial: Plain = "Not every step was recognised. This note covers only what was seen."
    truncated: Annotated[Line, _holding("end")] = (
        "The recording is cut short at {end}. This note covers only what was seen."
    )


class Template(_Table):
    format_version: int
    title: Plain
    opening: Blanks = ("Indication", "Findings")
    closing: Blanks = ("Blood loss", "Complications")
    phases: dict[str, PhaseWording]
    events: dict[str, EventWording]
    instruments: dict[str, Plain]
    clip: ClipRule = ClipRule()
    phrases: Phrases = Phrases()


def load_template(
    procedure: Procedure, model: str, bundled: str | None = None, own: Path | None = None
) -> Template:
    """Lay a hospital's file over the model's, and that over plain wording from the names."""
    texts = {f"note.toml of {model}": bundled}
    if own:
        texts[str(own)] = read_text(own, limits.SMALL_FILE_BYTES)
    found = _plain(procedure)
    template = Template.model_validate(found)
    for where, text in texts.items():
        if text is None:
            continue
        document = parse_toml(text, where)
        if not isinstance(document.get("format_version"), int):
            raise ZooError(f"{where}: begin it with the line format_version = {FORMAT_VERSION}")
        check_version(document, FORMAT_VERSION, where)
        for table in ("phases", "events", "instruments"):
            if isinstance(names := document.get(table), dict):
                _check_names(names, found[table], f"{where}: {table}")
        try:
            template = Template.model_validate(found := _over(found, document))
        except ValidationError as error:
            raise explain(error, where) from None
        _check_names(template.clip.events, template.events, f"{where}: clip.events")
    return template


def _plain(procedure: Procedure) -> dict[str, Any]:
    def spoken(name: str) -> str:
        return name.replace("_", " ").replace("{", "{{").replace("}", "}}").strip() or "?"

    def title(name: str) -> str:
        return spoken(name)[0].upper() + spoken(name)[1:]

    return {
        "format_version": FORMAT_VERSION,
        "title": title(procedure.name),
        "phases": {name: {"title": title(name)} for name in procedure.phases},
        "events": {name: {"title": title(name)} for name in procedure.events},
        "instruments": {
            n: spoken(n) for kind in procedure.phases.values() for n in kind.instruments
        },
    }


def _over(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _over(under.get(key), value) for key, value in over.items()}
    return over


def _check_names(names: Iterable[str], known: Mapping[str, object], where: str) -> None:
    for name in names:
        if name not in known:
            raise ZooError(f"{where}: the model knows no {name!r}. {suggest(name, known)}")
