from time import sleep
from typing import Annotated

from typer import Option, Typer

from app.cli.terminal import opened_store, print_table
from app.tokens.roles import Role

cli = Typer(help="Create, list and revoke tokens.", no_args_is_help=True)


@cli.command()
def create(name: str, role: Annotated[Role, Option(case_sensitive=False)]) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from app.tokens.queries import create_token

    with opened_store() as store:
        with store.engine.begin() as db:
            token = create_token(db, name, role)
        print(token)


@cli.command("list")
def list_() -> None:
    """List the tokens' names and roles."""
    from app.tokens.queries import list_tokens

    with opened_store() as store, store.engine.connect() as db:
        day = store.site.date_of
        rows = [
            (name, role, day(created_at), revoked_at and day(revoked_at))
            for name, role, created_at, revoked_at in list_tokens(db)
        ]
    print_table(["name", "role", "created", "revoked"], rows)


@cli.command()
def revoke(name: str) -> None:
    """Stop a token from working."""
    from app.tokens.queries import TRUST_SECONDS, revoke_token

    with opened_store() as store, store.engine.begin() as db:
        revoke_token(db, name)
    sleep(TRUST_SECONDS)  # so that no API process still accepts it when this returns
    print(f"Revoked {name}")
