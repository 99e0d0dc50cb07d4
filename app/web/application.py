from importlib.metadata import version

from fastapi import FastAPI

from app.alerts import routes as alerts
from app.cameras import routes as cameras
from app.days import routes as days
from app.forecasts import routes as forecasts
from app.frames import routes as frames
from app.operations import routes as operations
from app.operations.counters import counting_requests
from app.orders import routes as orders
from app.placements import routes as placements
from app.planning import routes as planning
from app.plantings import routes as plantings
from app.readings import routes as readings
from app.store import Store
from app.web import problems
from app.web.access import Roles
from app.web.pages.site import add_pages


def make_app(store: Store) -> FastAPI:
    app = FastAPI(
        title="Traycast",
        version=version("traycast"),
        responses=problems.RESPONSES,
        # FastAPI's own documentation pages load from a CDN, and greenhouses are often offline.
        docs_url=None,
        redoc_url=None,
    )
    app.state.store = store
    app.state.roles = Roles(store)
    problems.answer_errors(app)
    app.add_middleware(counting_requests)
    # Routes are tried in order, so the busiest come first.
    busiest = (readings, forecasts, frames)
    for subject in (*busiest, planning, alerts, days, plantings, placements, orders, cameras, operations):
        app.include_router(subject.router)
    add_pages(app)
    return app
