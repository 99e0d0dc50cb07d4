"""The growing trays, as a map and as a list."""

from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, Request, Response

from app.planning.schemas import GrowingState
from app.planning.trays import growing_trays
from app.web.access import Served
from app.web.pages import queries
from app.web.pages.lists import Offset, download, screenful
from app.web.pages.rendering import render
from app.web.pages.visitors import SignedIn

router = APIRouter()


@router.get("/floor")
def show_floor(request: Request, store: Served, _visitor: SignedIn) -> Response:
    with store.glance() as db:
        growing = queries.count_growing(db, today=store.site.today())
    return render(request, "floor.html", growing=growing)


@router.get("/floor.json")
def floor_columns(store: Served, _visitor: SignedIn) -> Response:
    with store.snapshot() as db:
        trays = growing_trays(db, site=store.site)
    flag = pl.when("lagging").then(pl.lit("Behind its batch"))
    columns = trays.select(
        "tray_id",
        "variety",
        "zone",
        pl.col("x_m", "y_m").round(2),
        pl.col("height_cm", "dli").round(1),
        pl.col("readiness_pct").fill_nan(None),
        flag=flag.when(pl.col("state") == "overdue").then(pl.lit("Overdue")),
    )
    return Response(columns.select(pl.all().implode()).write_json(), media_type="application/json")


def _chosen_trays(
    store: Served, _visitor: SignedIn, state: GrowingState | None = None, lagging: bool | None = None
) -> pl.DataFrame:
    with store.snapshot() as db:
        return growing_trays(db, site=store.site, in_state=state, lagging=lagging)


ChosenTrays = Annotated[pl.DataFrame, Depends(_chosen_trays)]


@router.get("/trays")
def list_trays(request: Request, trays: ChosenTrays, offset: Offset = 0) -> Response:
    chosen = {
        name: request.query_params[name] for name in ("state", "lagging") if name in request.query_params
    }
    soonest_first = trays.sort("harvest_on", nulls_last=True, maintain_order=True)
    return render(request, "trays.html", trays=screenful(request, soonest_first, offset), chosen=chosen)


@router.get("/trays.csv")
def download_trays(store: Served, trays: ChosenTrays) -> Response:
    return download(trays, f"trays-{store.site.today()}")
