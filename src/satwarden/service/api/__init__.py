"""The service on HTTP. Each module holds the routes of one subject."""

from fastapi import FastAPI

from satwarden.service.api import authority, feed, fleet, incidents, refusals, sessions, users
from satwarden.service.api.guard import Guard
from satwarden.service.core import Service

_ROUTERS = (feed, fleet, incidents, authority, users, sessions)


def create_app(service: Service) -> FastAPI:
    # The interactive pages of the schema would load their scripts from a CDN.
    app = FastAPI(title="satwarden", version="1", docs_url=None, redoc_url=None, responses=refusals.DOCUMENTED)
    app.state.service, app.state.is_stopping = service, service.jobs.stopping.is_set
    refusals.explain(app, service)
    app.add_middleware(Guard, service=service)
    for module in _ROUTERS:
        app.include_router(module.router)
    return app
