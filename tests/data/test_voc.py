import math

import pytest

from zoo.data.xml import read_voc


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


CORNERS = tags(xmin=20, ymin=30, xmax=60, ymax=50)
POINTS = "".join(tags(pt=tags(x=x, y=y)) for x, y in [(20, 50), (40, 30), (60, 45)])


@pytest.mark.parametrize(
    "shape",
    [
        tags(bndbox=CORNERS, part=tags(name="tip", bndbox=tags(xmin=1, ymin=1, xmax=2, ymax=2))),
        tags(polygon=tags(username="someone") + POINTS),
        tags(polygon=tags(x1=20, y1=50, x2=40, y2=30, x3=60, y3=45)),
        tags(segm=tags(box=CORNERS)),
        tags(robndbox=tags(cx=40, cy=40, w=20, h=40, angle=math.pi / 2)),
    ],
)
def test_each_dialect_gives_the_box(tmp_path, shape):
    objects = tags(object=tags(name="hook", pose="Left") + shape) + tags(object=tags(deleted=1))
    (tmp_path / "a.xml").write_text(tags(annotation=tags(filename="a.png") + objects))
    voc = read_voc(tmp_path / "a.xml")
    (found,) = voc.objects
    assert (found.label, found.fields["pose"], voc.fields["filename"]) == ("hook", "Left", "a.png")
    assert found.box == pytest.approx((20, 30, 60, 50))
