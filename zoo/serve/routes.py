"""The local page's addresses. It is plain forms and links, which its script only makes smoother."""

import io
import mimetypes
from typing import BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from zoo.errors import ZooError
from zoo.report.rendering import render
from zoo.serve.visits import Visits

GONE = "These answers were replaced, or deleted after an hour. Drop the file again."
PRIVATE = {"Cache-Control": "no-store"}


def routes(visits: Visits) -> list[Route]:
    shelf = visits.shelf

    def page(key: str = "", problem: str = "", status: int = 200) -> Response:
        comparison = visits.find(key)
        if key and not comparison:
            key, problem, status = "", GONE, 404
        shown = {"comparison": comparison, "key": key, "address": f"/answers/{key}"}
        html = "".join(render("serve.html", shelf=shelf, problem=problem, **shown))
        return HTMLResponse(html, status, PRIVATE)

    def show(request: Request) -> Response:
        return page(request.path_params.get("key", ""))

    async def describe(request: Request) -> Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            return page(problem="Drop the file on this page itself.", status=403)
        try:
            async with request.form() as form:
                chosen = (file for file in form.getlist("files") if isinstance(file, UploadFile))
                files: list[tuple[str, BinaryIO]] = [
                    (file.filename, file.file) for file in chosen if file.filename
                ]
                for place, example in enumerate(shelf.examples):
                    if form.get("example") == str(place):
                        files = [(name, io.BytesIO(data)) for name, data in example.files.items()]
                names, before = list(map(str, form.getlist("models"))), str(form.get("key", ""))
                key = await run_in_threadpool(visits.start, files, names, before)
            if await request.is_disconnected() and (orphan := visits.find(key)):
                orphan.cancelled = True
        except ZooError as error:
            return page(problem=str(error), status=507)
        except ClientDisconnect:  # The visitor cancelled, or dropped another file.
            return Response(status_code=400)
        return RedirectResponse(f"/answers/{key}", 303)

    def cancel(request: Request) -> Response:
        key = request.path_params["key"]
        if (comparison := visits.find(key)) and not comparison.finished:
            comparison.cancelled = True
        return RedirectResponse(f"/answers/{key}", 303)

    def report_file(request: Request) -> Response:
        key, place, name = (request.path_params[part] for part in ("key", "place", "name"))
        comparison = visits.find(key)
        answers = comparison.answers[place : place + 1] if comparison else []
        if not (answers and name in answers[0].files):
            return page(problem=GONE, status=404)
        kind = mimetypes.guess_type(name)[0] or "text/plain"
        return Response(answers[0].files[name], headers=PRIVATE, media_type=kind)

    return [
        Route("/", show),
        Route("/answers", describe, methods=["POST"]),
        Route("/answers/{key}", show),
        Route("/answers/{key}/cancel", cancel, methods=["POST"]),
        Route("/answers/{key}/{place:int}/{name}", report_file),
    ]
