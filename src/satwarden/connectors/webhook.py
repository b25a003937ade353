"""One signed POST, in the form that the Standard Webhooks specification gives."""

import base64
import hmac
import secrets
from datetime import datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pydantic import Field, HttpUrl, field_validator

from satwarden.incident import Value

TIMEOUT_S = 10
_SECRET_PREFIX = "whsec_"


class Address(Value):
    url: HttpUrl
    interval_s: float = Field(60, ge=1, le=86_400, description="The least time between two messages.")

    @field_validator("url")
    @classmethod
    def _has_no_login(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password:
            raise ValueError("leave the login out, and let the receiver check the signature")
        return url

    @property
    def origin(self) -> str:
        """All that is ever shown or logged, as a chat service puts its secret in the path."""
        return f"{self.url.scheme}://{self.url.host}:{self.url.port}"


class Undelivered(Exception):
    def __init__(self, cause: str, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signature(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
    return "v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()


def post(address: Address, secret: str, message_id: str, body: bytes, now: datetime) -> None:
    """Any 2xx is success. The answer's body is never read."""
    timestamp = str(int(now.timestamp()))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "satwarden",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": signature(secret, message_id, timestamp, body),
    }
    try:
        build_opener(_NoRedirects).open(Request(str(address.url), body, headers), timeout=TIMEOUT_S).close()
    except HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "")
            raise Undelivered(f"it answered {error.code}", float(wait) if wait.isdecimal() else 0) from None
    except OSError as error:
        raise Undelivered(f"it cannot be reached ({getattr(error, 'reason', error)})") from None
    except (HTTPException, ValueError) as error:
        raise Undelivered(f"the exchange failed ({type(error).__name__})") from None


class _NoRedirects(HTTPRedirectHandler):
    """Only the administrator says where messages go."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
