from typing import Annotated

from typer import Option

from app.cli.serving import Host
from app.cli.terminal import progress


def demo(
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8000, or any if that is taken.")
    ] = None,
    trays: Annotated[int, Option(min=10, max=30_000)] = 400,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Serve a simulated greenhouse, in a temporary database of its own."""
    from app.demo.serving import serve_demo
    from app.errors import Conflict
    from app.jobs.supervisor import listen
    from app.logs import start_logging

    start_logging()
    try:
        listener = listen(host, 8000 if port is None else port)
    except Conflict:
        if port is not None:
            raise
        listener = listen(host, 0)
    with listener:
        serve_demo(listener, trays=trays, seed=seed, progress=progress)
