"""The service on HTTP. Each module holds the routes of one subject."""

from collections.abc import Collection

from fastapi import FastAPI

from satwarden.service.api import (
    authority,
    clock,
    feed,
    fleet,
    incidents,
    models,
    notifying,
    orders,
    plans,
    record,
    refusals,
    scores,
    sessions,
    users,
)
from satwarden.service.api.guard import Guard
from satwarden.service.core import Service
from satwarden.service.recent_steps import RecentSteps
from satwarden.service.trends import Trends

_ROUTERS = (feed, fleet, clock, incidents, orders, authority, models, plans, record, scores, users, sessions, notifying)


def create_app(service: Service, webhook_hosts: Collection[str] = ()) -> FastAPI:
    # The interactive pages of the schema would load their scripts from a CDN.
    app = FastAPI(title="satwarden", version="1", docs_url=None, redoc_url=None, responses=refusals.DOCUMENTED)
    app.state.service, app.state.is_stopping = service, service.jobs.stopping.is_set
    app.state.notifying = notifying.Notifying(service, webhook_hosts)
    app.state.trends, app.state.recent_steps = Trends(service), RecentSteps()
    app.state.uploads = 0  # large ones, being served
    refusals.explain(app, service)
    app.add_middleware(Guard, service=service)
    for module in _ROUTERS:
        app.include_router(module.router)
    return app
