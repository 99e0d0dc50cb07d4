from fastapi import FastAPI


def add_pages(app: FastAPI) -> None:
    """Serve the pages from this application."""
