"""The local page's addresses. It is plain forms and links, which its script only makes smoother."""

import asyncio
import json
import mimetypes

import jinja2
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from zoo.data import graph, scene
from zoo.errors import ZooError, suggest
from zoo.report import rendering
from zoo.serve import uploads
from zoo.serve.answers import VideoAnswer
from zoo.serve.examples import find_examples
from zoo.serve.jobs import Jobs, by_message

GONE = (
    "These answers are gone: they were replaced, or unused for an hour, or the page was restarted. "
    "Drop the file again. Corrections to a report come back with its video."
)
GRAPH = graph.parse_graph(json.loads(scene.EXAMPLE), "The example")
EMBEDDED = "report-with-pictures.html"
# The reports' filters, macros and style sheet make the two pages look alike.
TEMPLATES = rendering.environment("html").overlay(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in ("zoo.serve", "zoo.report")])
)


def _html(template: str, status: int, **values: object) -> Response:
    shared = {"by_message": by_message, "embedded": EMBEDDED}
    return HTMLResponse(TEMPLATES.get_template(template).render(shared | values), status)


def _files(form: FormData) -> uploads.Files:
    chosen = (file for file in form.getlist("files") if isinstance(file, UploadFile))
    return [(file.filename, file.file) for file in chosen if file.filename]


def _unstored(error: OSError) -> str:
    return (
        f"The file could not be stored: {error.strerror}. If the temporary folder is full, "
        "free some space there, or start the page with another TMPDIR."
    )


class Page:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.names = jobs, jobs.models.names
        self.examples = find_examples(jobs.models)

    def app(self) -> Starlette:
        routes = [
            Route("/", self.show),
            Route("/answers", self.describe, methods=["POST"]),
            Route("/answers/{key}", self.show),
            Route("/answers/{key}/cancel", self.cancel, methods=["POST"]),
            Route("/answers/{key}/delete", self.delete, methods=["POST"]),
            Route("/answers/{key}/{place:int}/{name}", self.report_file),
            Route("/run", self.run, methods=["POST"]),
        ]
        # The visitor cancelled an upload, or dropped another file.
        hung_up = {ClientDisconnect: lambda request, error: Response(status_code=400)}
        return Starlette(routes=routes, exception_handlers=hung_up)

    def _page(self, key: str = "", problem: str = "", status: int = 200) -> Response:
        job = self.jobs.find(key)
        if key and not job:
            key, problem, status = "", GONE, 404
        return _html(
            "serve.html.j2",
            status,
            names=self.names,
            examples=self.examples,
            graph=GRAPH,
            graph_text=scene.EXAMPLE,
            graph_boxes=zip((o.label for o in GRAPH.objects), GRAPH.unit_boxes(), strict=True),
            problem=problem,
            job=job,
            key=key,
            address=f"/answers/{key}",
        )

    def show(self, request: Request) -> Response:
        return self._page(request.path_params.get("key", ""))

    def _start(self, form: FormData) -> str | None:
        """Begin on the form's example, else its files, else the files of the job that it shows."""
        files, names = _files(form), list(map(str, form.getlist("models")))
        before = str(form.get("key", ""))
        if before and not (files or "example" in form):
            return self.jobs.repeat(before, names)
        self.jobs.delete(before)
        for place, (example, own) in enumerate(self.examples.items()):
            if form.get("example") == str(place):
                files = example.files()
                names += own[:1] if set(own).isdisjoint(names) else []
        return self.jobs.start(files, names)

    async def describe(self, request: Request) -> Response:
        try:
            async with request.form() as form:
                key = await run_in_threadpool(self._start, form)
        except ZooError as error:
            return self._page(problem=str(error), status=502)
        except OSError as error:
            return self._page(problem=_unstored(error), status=507)
        if key is None:
            return self._page(problem=GONE, status=404)
        if await request.is_disconnected():
            await run_in_threadpool(self.jobs.delete, key)
        return RedirectResponse(f"/answers/{key}", 303)

    def cancel(self, request: Request) -> Response:
        key = request.path_params["key"]
        if job := self.jobs.find(key):
            job.cancel()
        return RedirectResponse(f"/answers/{key}", 303)

    def delete(self, request: Request) -> Response:
        self.jobs.delete(request.path_params["key"])
        return RedirectResponse("/", 303)

    def report_file(self, request: Request) -> Response:
        key, place, name = (request.path_params[part] for part in ("key", "place", "name"))
        job = self.jobs.find(key)
        match list(job.answers.values())[place : place + 1] if job else []:
            case [VideoAnswer(page, files)] if content := {**files, EMBEDDED: page}.get(name):
                return Response(content, media_type=mimetypes.guess_type(name)[0] or "text/plain")
        return self._page(problem=GONE, status=404)

    async def run(self, request: Request) -> Response:
        """For programs: wait, give the answers as HTML that holds its files, and keep nothing."""
        try:
            async with request.form() as form:
                names = list(map(str, form.getlist("models"))) or self.names
                if unknown := [name for name in names if name not in self.names]:
                    hint = suggest(unknown[0], self.names)
                    return PlainTextResponse(f"{unknown[0]} is not served here. {hint}", 400)
                key = await run_in_threadpool(self.jobs.start, _files(form), names)
        except OSError as error:
            return PlainTextResponse(_unstored(error), 507)
        try:
            while (job := self.jobs.find(key)) and not job.finished:
                if await request.is_disconnected():
                    raise ClientDisconnect
                await asyncio.sleep(0.02)
        finally:
            await run_in_threadpool(self.jobs.delete, key)
        if job is None:
            return PlainTextResponse("The page was stopped.", 503)
        return _html("answers.html.j2", 200 if job.answers else 422, job=job, address=None)
