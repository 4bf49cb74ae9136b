"""m2cai16-tool-locations (Jin et al. 2018): boxes without captions, which a detector can use."""

from pathlib import Path

from zoo.data.graph import parse_graph
from zoo.data.sample import Sample
from zoo.data.xml import read_xml

FOLDER = "m2cai16-tool-locations"
# Its other five videos are also CholecT50 videos, and would leak test frames.
VIDEOS = ("v01", "v03", "v05", "v06", "v10")
ABOUT = (
    "The detector also learned from five videos of m2cai16-tool-locations (Jin et al., WACV 2018), "
    "which states no licence."
)


def read_boxes(path: Path) -> list[Sample]:
    samples = []
    for file in sorted((path / "Annotations").glob("*.xml")):
        video = file.stem.partition("_")[0]
        if video not in VIDEOS or file.stem.endswith("_flip"):
            continue
        root = read_xml(file)
        objects = [
            {
                "label": node.findtext("name", "").replace("SpecimenBag", "specimen_bag"),
                "box": [node.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")],
            }
            for node in root.iter("object")
        ]
        size = {key: root.findtext(f"size/{key}") for key in ("width", "height")}
        graph = parse_graph({**size, "objects": objects}, str(file))
        image = path / "JPEGImages" / f"{file.stem}.jpg"
        samples.append(Sample(f"m2cai16/{file.stem}", (), image, graph, f"m2cai16/{video}"))
    return samples
