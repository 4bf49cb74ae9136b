"""The models that the local page offers, and what one of them says of an upload."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoo import registry
from zoo.catalog import load_model
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.facts.beliefs import check_precision
from zoo.interfaces.whole import NoAttention
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.report import drawing, formats
from zoo.report.attention import attention_of
from zoo.report.pictures import as_jpeg, thumbnail
from zoo.report.report import caveats_of, instruments_of, make_report
from zoo.report.wording import trust

Progress = Callable[[int, int | None], None]


@dataclass(frozen=True)
class FrameAnswer:
    caption: Caption
    caveats: Sequence[str]
    trust: str = ""
    """Empty for a model without calibrated facts."""
    picture: bytes = b""
    """Empty for a blank or unfamiliar frame, which is not shown."""
    detected: bool = False
    """Whether the model found boxes of its own, which are guesses, unlike the upload's."""
    known_instruments: Sequence[str] = ()
    panels: Sequence[tuple[str, bytes]] = ()
    """Each word of the guess, with a JPEG of where it attended."""
    why_no_panels: str = ""


@dataclass(frozen=True)
class VideoAnswer:
    page: str
    """The report's page, with its pictures in it."""
    files: Mapping[str, str]
    """The report's files, which hold no picture and no name."""


Answer = FrameAnswer | VideoAnswer


class Models:
    """Named models load at once, so that a mistake shows before the page does."""

    def __init__(
        self,
        names: Sequence[str],
        device: str = "auto",
        precision: str = "auto",
        min_precision: float | None = None,
    ) -> None:
        self.names = list(dict.fromkeys(names)) or registry.list_models()
        if not self.names:
            raise ZooError("No model is installed. Name a model's folder: zoo serve runs/a")
        if min_precision is not None:
            check_precision(min_precision)
        self._device, self._precision, self._min_precision = device, precision, min_precision
        self._loaded: dict[str, LoadedModel] = {}
        for name in names:
            self.get(name)

    def get(self, name: str) -> LoadedModel:
        if name not in self._loaded:
            self._loaded[name] = load_model(name, device=self._device, precision=self._precision)
        return self._loaded[name]

    def folder(self, name: str) -> Path | None:
        """Return a model's folder, unless it would first have to be downloaded."""
        if name in self._loaded:
            return self._loaded[name].path
        path = Path(str(registry.find("model", name).target))
        return path if path.is_dir() else None

    def _precision_for(self, model: LoadedModel) -> float | None:
        return self._min_precision if model.config.facts else None

    def caption(self, name: str, sample: Sample) -> Caption:
        model = self.get(name)
        return model.caption(sample, min_precision=self._precision_for(model))

    def describe(self, name: str, sample: Sample) -> FrameAnswer:
        model = self.get(name)
        item, thresholds = model.read(sample), model.thresholds(self._precision_for(model))
        [caption] = model.describe([item], model.search(), thresholds=thresholds)
        if caption.status in ("blank", "unfamiliar"):
            return FrameAnswer(caption, caveats_of(model))
        speaker, given = thresholds.speaker, list(sample.graph.unit_boxes()) if sample.graph else []
        answer = FrameAnswer(
            caption,
            caveats_of(model),
            trust(speaker.threshold, speaker.measured) if speaker else "",
            as_jpeg(thumbnail(sample)),
            [box for _, box in caption.objects] not in ([], given),
            instruments_of(model.lexicon),
        )
        if not caption.guess:
            return replace(answer, why_no_panels="With no sentence, there is no attention to show.")
        try:
            found = attention_of(model, item, caption)
        except NoAttention as reason:
            return replace(answer, why_no_panels=str(reason))
        panels = map(as_jpeg, drawing.panels(found))
        return replace(answer, panels=list(zip(found.words, panels, strict=True)))

    def report(self, name: str, video: Path, progress: Progress) -> VideoAnswer:
        model = self.get(name)
        wanted = self._precision_for(model)
        report = make_report(model, video, min_precision=wanted, progress=progress)
        return VideoAnswer(
            "".join(formats.page(report, embedded=True)),
            {file: "".join(write(report)) for file, write in formats.files_of(report).items()},
        )
