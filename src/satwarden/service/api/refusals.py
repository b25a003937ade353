"""Every refusal is JSON of one form, with a sentence that names the cause."""

import logging
import re
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from satwarden import errors
from satwarden.service.core import Service

_STATUSES = {
    errors.AccessError: 403,
    errors.NotFoundError: 404,
    errors.OverloadError: 429,
    errors.RunError: 503,  # the disk, or a run that another process holds
    errors.VerificationError: 503,
}
_log = logging.getLogger(__name__)


class Refusal(BaseModel):
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, and nothing was changed. After a 429, send the same again."},
    503: {"model": Refusal, "description": "The state folder cannot be used now. Send the same again later."},
}


def refuse(status: int, detail: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "10"}}.get(status)
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status, headers)


def without_paths(service: Service, text: str) -> str:
    """Where the state folder lies is not the caller's concern."""
    text = re.sub(re.escape(str(service.folder.scratch)) + r"/[^/]+/", "", text)
    return text.replace(f"{service.folder.satellites}/", "").replace(f"{service.folder.path}/", "")


def explain(app: FastAPI, service: Service) -> None:
    @app.exception_handler(errors.SatwardenError)
    async def foreseen(request: Request, error: errors.SatwardenError) -> JSONResponse:
        status = _STATUSES.get(type(error), 422)
        if status >= 500:
            _log.error(str(error), extra={"path": request.url.path})
        return refuse(status, without_paths(service, str(error)))

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> JSONResponse:
        return refuse(400, "The body was cut short. Send it again.")

    @app.exception_handler(OSError)
    async def disk_trouble(request: Request, error: OSError) -> JSONResponse:
        return await foreseen(request, errors.RunError(f"The state folder cannot be used: {error.strerror}."))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        # What was sent is not repeated, as it may hold a password.
        mistakes = (f"{'.'.join(map(str, each['loc']))[:100]}: {each['msg']}." for each in error.errors()[:5])
        return refuse(422, " ".join(mistakes))
