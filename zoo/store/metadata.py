"""The YAML at the head of a card, which the Hub validates and searches."""

import re

from huggingface_hub import EvalResult, ModelCardData

from zoo.model.config import About
from zoo.store.privacy import is_neutral

TASK = "image-to-text"
# The Hub takes only its own identifiers. Any other licence is "other", with a name beside it.
_LICENSE = re.compile(
    r"apache-2\.0|mit|isc|mpl-2\.0|unlicense|unknown|bsd(-[23]-clause)?|gpl-[23]\.0|[al]gpl-3\.0"
    r"|lgpl-2\.1|openrail|odc-by|odbl|cc0-1\.0|cc-by(-sa|-nd|-nc|-nc-sa|-nc-nd)?-4\.0"
    r"|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-3\.0"
)


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", name.lower()))[:90].strip("-.") or "other"


def _license(about: About, has_file: bool) -> dict[str, str]:
    name = _slug(about.license)
    if _LICENSE.fullmatch(name):
        return {"license": name}
    if name == "other":
        name = "see-license-file" if has_file else "unspecified"
    link = {"license_link": "LICENSE"} if has_file else {}
    return {"license": "other", "license_name": name, **link}


def front_matter(about: About, has_license_file: bool) -> str:
    results = [
        EvalResult(
            task_type=TASK,
            dataset_type=_slug(evaluation.data),
            dataset_name=_slug(evaluation.data),
            dataset_split=_slug(evaluation.split),
            metric_type=name,
            metric_value=round(value, 4),
            metric_args={"signature": " ".join(evaluation.signature.split())},
        )
        for evaluation in about.evaluations
        if not evaluation.seen  # The Hub would rank such a score among honest ones.
        for name, value in evaluation.scores.items()
    ]
    data = ModelCardData(
        library_name="surgical-zoo",
        pipeline_tag=TASK,
        tags=["surgical-zoo", "image-captioning", f"track-{about.track}"],
        datasets=[_slug(about.data)] if about.data and not is_neutral(about.data) else None,
        metrics=list(dict.fromkeys(result.metric_type for result in results)) or None,
        model_name=_slug(about.name) if results else None,
        eval_results=results or None,
    )
    for key, value in _license(about, has_license_file).items():
        data[key] = value
    return f"---\n{data.to_yaml()}\n---"
