from fastapi import APIRouter

from app.site.queries import read_site
from app.web.access import Served

router = APIRouter(tags=["operations"])


@router.get("/health")
def health(store: Served) -> dict[str, str]:
    with store.engine.connect() as db:
        read_site(db)
    return {"status": "ok"}
