"""The API's process."""

import gc
import socket
from signal import SIGTERM

import uvicorn

from app.jobs.lifetime import Life
from app.store import Store
from app.web.application import make_app


def run_api(store: Store, life: Life, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand."""
    config = uvicorn.Config(
        make_app(store),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    gc.collect()
    gc.freeze()  # or each full collection would walk every module, while requests wait
    server = uvicorn.Server(config)
    # Uvicorn hears signals itself, but only once it has started.
    life.every(0.5, lambda: server.handle_exit(SIGTERM, None) if life.stopping.is_set() else None)
    server.run(sockets=[listener])
