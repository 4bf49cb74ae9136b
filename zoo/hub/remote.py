"""A model's address on the Hub, and one clear message for each way in which a call there fails."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from huggingface_hub import constants, errors
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from zoo.errors import ZooError

_PART = r"\w(?:[\w.-]{0,94}\w)?"
_ADDRESS = re.compile(rf"({_PART}/{_PART})(?:@(\w[\w./+-]*))?", re.ASCII)


@dataclass(frozen=True)
class Address:
    repository: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}@{self.revision}" if self.revision else self.repository

    @classmethod
    def match(cls, text: str) -> "Address | None":
        found = _ADDRESS.fullmatch(text)
        if not found or ".." in text or "--" in found[1] or found[1].endswith(".git"):
            return None
        return cls(found[1], found[2])

    @classmethod
    def parse(cls, text: str) -> "Address":
        if address := cls.match(text):
            return address
        raise ZooError(
            f"{text!r} is not a Hub address. Write OWNER/NAME, in letters, digits and - _ ."
        )


Action = Literal["download", "upload"]
_LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN"


@contextmanager
def explained(address: Address, action: Action) -> Iterator[None]:
    try:
        yield
    except ZooError:
        raise
    except Exception as error:
        # The client's transport has errors of its own, with no base in common with the others.
        raise ZooError(f"{address}: {_reason(error, address, action)}") from error


def _reason(error: BaseException, address: Address, action: Action) -> str:
    # The client reports most faults as "not in the cache", and keeps the real one as the cause.
    chain = [error]
    while chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    if constants.is_offline_mode():
        if action == "upload":
            return "cannot publish while HF_HUB_OFFLINE is set. Unset it."
        return (
            f"not in the cache ({constants.HF_HUB_CACHE}), or not all of it, and HF_HUB_OFFLINE "
            f"is set. With a connection, run `zoo pull {address}`."
        )
    for cause in chain:
        if isinstance(cause, errors.HfHubHTTPError):
            return _refusal(cause, address, action)
    for cause in chain:
        if isinstance(cause, OSError) and cause.filename:
            return f"could not use {cause.filename}: {cause.strerror}."
    detail = " ".join(str(chain[-1]).split()) or type(chain[-1]).__name__
    if any(type(cause).__name__ in ("ConnectError", "ConnectTimeout") for cause in chain):
        cached = ", and the model is not in the cache" if action == "download" else ""
        return (
            f"could not reach {constants.ENDPOINT} ({detail}){cached}. "
            "Check the connection and HF_ENDPOINT."
        )
    if isinstance(error, ValueError):
        return f"the Hub refused the {action}: {' '.join(str(error).split())}"
    return f"the {action} was interrupted ({detail}). Run it again; finished files are kept."


def _refusal(error: errors.HfHubHTTPError, address: Address, action: Action) -> str:
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        page = f"{constants.ENDPOINT}/{address.repository}"
        return f"the model is gated. Ask for access at {page}. {_LOG_IN}."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the repository has no revision {address.revision or 'main'!r}."
    # To someone who is not logged in, an absent repository answers as a private one does.
    unseen = status == 401 and "authorization" not in error.response.request.headers
    if action == "download" and (unseen or isinstance(error, errors.RepositoryNotFoundError)):
        return (
            "neither a folder here nor a repository on the Hub that you can see. "
            f"Check the name. Is it private? {_LOG_IN}."
        )
    if status == 401:
        return f"not authorised: the token is missing, wrong or expired. {_LOG_IN}."
    if status == 403:
        right = "write to" if action == "upload" else "read"
        said = f" The Hub says: {error.server_message}" if error.server_message else ""
        return f"not authorised: perhaps your token may not {right} this repository.{said}"
    if status == 429:
        limit = parse_ratelimit_headers(error.response.headers)
        wait = (
            str(limit.reset_in_seconds) if limit else error.response.headers.get("Retry-After", "")
        )
        when = f"in {wait} s" if wait.isdigit() else "in a few minutes"
        return f"the Hub's rate limit was reached. Try again {when}; logging in raises the limit."
    said = f": {error.server_message}" if error.server_message else ""
    return f"the Hub answered {status}{said}." + " Try again later." * (status >= 500)
