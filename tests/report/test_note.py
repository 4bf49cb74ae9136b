"""The draft operative note, its template, and its evidence."""

import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import av
import pytest
from PIL import Image

import zoo
from report.scripted import AWKWARD, COURSE, PROCEDURE, frames, holds_a_picture, scripted, tracked
from zoo import registry
from zoo.errors import ZooError
from zoo.files import read_json
from zoo.model.phases import PhaseAbout
from zoo.phases import Course, Event, Phase, Procedure
from zoo.report.draft import as_markdown
from zoo.report.note import draft_note
from zoo.report.note_template import load_template
from zoo.report.report import read_report

OPENING, DISSECTION, DIVISION, WASHING = COURSE.phases
REFUSAL = "This may be another operation."


def report_of(out=None, course=COURSE, count=36, **options):
    return tracked(course).report(frames(count), out, fps=0.1, **options)


def unlinked(note):
    return re.sub(r"\[([^]]*)\]\(report.html#t\d+\)", r"\1", note)


def steps(report):
    return re.findall(r"^- \*\*.*", unlinked(report.note), re.MULTILINE)


def test_the_note_states_what_was_seen_and_leaves_the_rest_blank(tmp_path):
    report = report_of(tmp_path)
    assert unlinked(report.note) == (
        "# Toy operation\n\n"
        "**Research draft of an operative note, machine-written. Not for clinical use.**\n\n"
        f"Drafted by scripted from 6 min of video ({report.name}).\n\n"
        "- Indication: ________\n\n---\n\n"
        "- **Opening up**, 0:00\N{EN DASH}0:40 (40 s).\n"
        "- **Dissection**, 0:40\N{EN DASH}3:20 (2 min 40 s). Instruments seen: hook, bipolar.\n"
        "- **Division**, 3:20\N{EN DASH}5:00 (1 min 40 s). Clipping was seen between 3:20 and 4:10."
        " Cutting was seen between 4:20 and 4:30. Instruments seen: clip applier, scissors.\n"
        "  - Structures divided: ________\n"
        "- **Washing**, 5:00\N{EN DASH}6:00 (1 min).\n\n---\n\n"
        "- Complications: ________\n"
    )
    links = dict(re.findall(r"\[([^]]*)\]\(report.html#t(\d+)\)", report.note))
    assert (links["4:20"], links["bipolar"], links["clip applier"]) == ("260", "150", "210")
    assert not re.search(r"\d:\d\d", re.sub(r"\[[^]]*\]", "", report.note))
    stored = json.loads((tmp_path / "report.json").read_text())
    assert stored["note"] == (tmp_path / "note.md").read_text() == report.note
    assert [(p["name"], p["start"], p["end"], p["probability"]) for p in stored["phases"]] == [
        (p.name, p.start, p.end, p.probability) for p in COURSE.phases
    ]
    assert [event["name"] for event in stored["events"]] == ["clipping", "clipping", "cutting"]
    assert (report.whole, report.flags, report.no_note) == (True, [], None)


def test_a_note_that_is_sent_alone_still_warns_of_its_recording():
    with pytest.warns(match="missing.png"):
        report = tracked().report([*frames(35), "missing.png"], fps=0.1)
    assert "\n> 1 of the frames could not be read.\n" in report.note


def test_what_was_not_recognised_is_said_to_be_so():
    doubtful = replace(DIVISION, earliest=168, latest=210)
    report = report_of(course=Course((OPENING, doubtful), COURSE.events[:1]))
    assert [re.sub("\N{EN DASH}", "-", line) for line in steps(report)[1:]] == [
        "- **Dissection**. Not seen.",
        "- **Step not recognised**, 0:40-3:20 (2 min 40 s).",
        "- **Division**, 3:20-5:00 (1 min 40 s). Clipping was seen between 3:20 and 3:40. Cutting "
        "was not seen. Instruments seen: clip applier. This step may have started anywhere between"
        " 2:48 and 3:30.",
        "- **Washing**. Not seen.",
        "- **Step not recognised**, 5:00-6:00 (1 min).",
    ]
    assert "covers only what was seen" in report.note
    assert (report.whole, report.draft.clip.start, report.draft.clip.end) == (False, 80, 250)


def test_a_caveat_of_the_training_data_is_not_read_as_one_of_the_recording():
    model, about = tracked(), PhaseAbout(caveats=("The frames are small.",))
    model.phases = SimpleNamespace(config=SimpleNamespace(about=about))
    (caveat,) = model.report(frames(36), fps=0.1).draft.caveats
    assert caveat == "Of the model's training data: The frames are small."


def test_the_note_of_a_recording_that_is_cut_short_says_so():
    def camera():
        yield from frames(36)
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged") as caught, pytest.warns(match="unplugged"):
        tracked().report(camera(), fps=0.1)
    report = caught.value.report
    assert "> The recording is cut short at 6:00. This note covers only what was" in report.note
    assert [line.endswith("stops during this step.") for line in steps(report)] == [0, 0, 0, 1]
    assert not report.whole


@pytest.mark.parametrize(("washing", "flagged"), [(120, False), (130, True)])
def test_a_step_is_flagged_past_twice_its_usual_length(washing, flagged):
    course = replace(COURSE, phases=(*COURSE.phases[:3], replace(WASHING, end=300 + washing)))
    report = report_of(course=course, count=30 + washing // 10)
    assert report.flags == ["Washing. Far longer than the usual 1 min."] * flagged
    assert ("**Far longer" in report.note) == flagged


@pytest.mark.parametrize(("seconds", "flagged"), [(300, False), (480, True)])
def test_a_brief_step_is_flagged_only_by_a_margin_that_counts_in_the_operation(seconds, flagged):
    lengths = PROCEDURE.lengths | {"opening_up": (30, 90, 280), "dissection": (2000,)}
    procedure = PROCEDURE.model_copy(update={"lengths": lengths})
    course = Course((Phase("opening_up", 0, seconds, 1),))
    draft = draft_note(course, procedure, load_template(procedure, "toy"), (0, seconds))
    assert draft.flags(draft.steps[0]) == ["Far longer than the usual 2 min."] * flagged


@pytest.mark.parametrize(("others", "flagged"), [(1, True), (4, False)])
def test_a_step_is_flagged_out_of_order_only_if_that_order_is_rare(others, flagged):
    swapped = ("opening_up", "dissection", "washing", "division")
    procedure = PROCEDURE.model_copy(update={"orders": (*PROCEDURE.orders, (swapped, others))})
    course = Course(tuple(Phase(name, 50 * n, 50 * n + 50, 1) for n, name in enumerate(swapped)))
    draft = draft_note(course, procedure, load_template(procedure, "toy"), (0, 200))
    flag = ["Out of order: it usually follows “Division”."] * flagged
    assert list(map(draft.flags, draft.steps)) == [[], [], flag, []]


def test_a_refusal_gives_its_reason_and_takes_the_earlier_note_away(
    tmp_path, films, cli, monkeypatch
):
    video, out = films.write(tmp_path / "op.mp4", range(0, 361, 10)), tmp_path / "out"
    for course in (COURSE, Course(refusal=REFUSAL)):
        monkeypatch.setattr(zoo, "load", lambda *_, course=course, **__: tracked(course))
        done = cli("report", "toy", video, "--out", out, "--every", 10)
        assert done.status == 0, done.err
        assert (str(out / "note.md") in done.out) == (out / "note.md").exists() == course.whole
        assert (out / "private/clip.mp4").exists() == course.whole
        assert "also holds" not in done.err
    report = read_report(out)
    assert (report.note, report.phases, report.events, report.no_note) == (None, (), (), REFUSAL)
    said = done.err, (out / "report.html").read_text(), (out / "report.md").read_text()
    assert all(REFUSAL in text for text in said)


def test_a_model_without_phases_says_nothing_of_notes(tmp_path):
    report = scripted("hc").report(frames(4), tmp_path, fps=1)
    assert (report.note, report.phases, report.events) == (None, (), ())
    assert "operative note" not in (tmp_path / "report.html").read_text()
    with pytest.raises(ZooError, match="scripted knows no phases"):
        scripted("hc").report(frames(4), fps=1, template="ours.toml")


def test_steps_are_the_chapters_and_every_row_lies_under_one():
    report = report_of(course=Course((OPENING, DIVISION, WASHING)))
    assert [(c.start, c.end, c.title) for c in report.chapters] == [
        (0, 40, "Opening up"),
        (40, 200, "Step not recognised"),
        (200, 300, "Division"),
        (300, 360, "Washing"),
    ]
    assert [c.instruments for c in report.chapters] == [[], [], [("clipper", 100)], []]
    assert [p for c in report.chapters for p in c.places] == list(range(len(report.segments)))
    assert {report.segments[p].facts[0].instrument for p in report.chapters[2].places} == {
        "clipper"
    }


@pytest.mark.parametrize("kept", [True, False])
def test_the_key_frames_and_the_clip_lie_in_private_and_come_with_a_copy(tmp_path, films, kept):
    video = films.write(tmp_path / "op.mp4", range(0, 361, 10), options={"g": "1"})
    report = tracked().report(video, tmp_path / "first", every=10, frames=kept)
    video.unlink()
    read_report(tmp_path / "first").save(out := tmp_path / "copy")
    again = read_report(out)
    assert (again.note, again.phases, again.events) == (report.note, COURSE.phases, COURSE.events)
    assert again.draft == report.draft
    assert not any(holds_a_picture(file) for file in out.iterdir() if file.is_file())
    pictures = sorted(out.glob("private/frames/event-*"))
    assert [films.number(Image.open(file)) for file in pictures] == [21, 24, 26] * kept
    assert ("clip.mp4" in (out / "report.html").read_text()) == kept
    assert (out / "private/clip.mp4").exists() == kept
    if kept:
        with av.open(str(out / "private/clip.mp4")) as clip:
            shown = [films.number(frame.to_image()) for frame in clip.decode()]
        assert (shown[0], shown[-1]) in [(14, 29), (14, 30)]


def test_a_report_is_saved_without_its_clip_once_the_video_is_gone(tmp_path, films):
    video = films.write(tmp_path / "op.mp4", range(0, 361, 10))
    report = tracked().report(video, every=10)
    video.unlink()
    with pytest.warns(match="has no clip"):
        report.save(tmp_path / "out")
    assert "clip.mp4" not in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "out/note.md").read_text() == report.note


def test_a_hospitals_wording_lies_over_the_models_and_stays_text(tmp_path):
    (ours := tmp_path / "ours.toml").write_text(
        f"format_version = 1\nclosing = [{json.dumps(AWKWARD)}]\n"
        'phases.division = { title = "Durchtrennung", text = "{{x}} <b>ab</b>!{start}" }\n'
        'phrases.instruments = "Mit {instruments}."'
    )
    note = report_of(template=ours).note
    assert "**Durchtrennung**" in note
    assert r"{x} &lt;b&gt;ab&lt;/b&gt;\![3:20](" in note
    assert "Mit clip applier, scissors.\n  - Structures divided: " in unlinked(note)
    assert "Complications" not in note
    assert r"- &lt;script&gt;alert(1)&lt;/script&gt; a\|b \*c\* \[d\](e)" in note


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('phases.divison.title = "a"', "phases: the model knows no 'divison'. Did you mean divis"),
        ('clip.events = ["cuting"]', "clip.events: the model knows no 'cuting'"),
        ('phases.washing.titel = "a"', "phases.washing.titel: no such key"),
        ('events.cutting.text = "{start.__class__}"', "events.cutting.text: .* {start}, {end}"),
        ('events.cutting.text = "{start:>999}"', "only a name in braces"),
        ('title = "a {"', "title: a brace is not matched"),
        ('opening = ["a", "a"]', "opening: 'a' is there twice"),
        ("phases = 3", "phases: "),
        ("title = Ours", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_template_is_named_before_any_frame_is_read(tmp_path, line, message):
    (ours := tmp_path / "ours.toml").write_text(text := f"format_version = 1\n{line}")
    unread = (pytest.fail("A frame was read.") for _ in range(1))
    with pytest.raises(ZooError, match=f"ours.toml: .*{message}"):
        tracked().report(unread, tmp_path / "out", fps=1, template=ours)
    with pytest.raises(ZooError, match=f"note.toml of scripted: .*{message}"):
        tracked(template=text).report(unread, tmp_path / "out", fps=1)
    assert not (tmp_path / "out").exists()


def test_without_a_template_the_names_are_the_wording():
    report = tracked(template=None).report(frames(36), fps=0.1)
    assert steps(report)[2].endswith("and 4:30. Instruments seen: clipper, scissors.")
    assert report.draft.clip is None


def test_the_bundled_wording_fits_its_model_and_says_nothing_that_video_cannot():
    folder = Path(registry.find("model", "sgt-cholecystectomy").target)
    procedure = Procedure.model_validate(read_json(folder / "phases.json")["procedure"])
    template = load_template(procedure, "bundled", (folder / "note.toml").read_text())
    phases = (Phase(name, 60 * n, 60 * n + 60, 1) for n, name in enumerate(procedure.names))
    events = Event("clipping", 130, 140, 1, 130), Event("cutting", 150, 160, 1, 150)
    draft = draft_note(Course(tuple(phases), events, whole=True), procedure, template, (0, 420))
    note = as_markdown(draft, "", ())
    for word in ("indication", "ports", "blood", "complication", "critical view", "number of"):
        [line] = (line for line in note.lower().splitlines() if word in line)
        assert line.endswith(": ________")
    assert not re.search("duct|artery", note)
    assert (draft.clip.start, draft.clip.end) == (30, 190)
