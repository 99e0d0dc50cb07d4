"""The night by hand, and the stored models."""

from datetime import datetime, timedelta
from typing import Annotated

from typer import Argument, Context, Option, Typer

from app.cli.terminal import opened_store, print_table, progress

models = Typer(help="List the trained models, and pin one.", invoke_without_command=True)


def nightly(
    as_of: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="The last day whose data is used. By default, yesterday."),
    ] = None,
    train: Annotated[bool | None, Option(help="By default it trains when that is due.")] = None,
) -> None:
    """Run the night now: rebuild days, train when due, and store forecasts."""
    from app.night import run_night

    with opened_store() as store:
        day = as_of.date() if as_of else store.site.today() - timedelta(days=1)
        run = run_night(store, as_of=day, train=train, progress=progress)
    source = f"model {run.model_version}" if run.model_version else "scans and priors, with no model yet"
    print(f"{run.forecasts:,} forecasts as of {run.as_of}, from {source}")


@models.callback()
def _list_by_default(context: Context) -> None:
    if context.invoked_subcommand is None:
        list_()


@models.command("list")
def list_() -> None:
    """List the models, with their mean errors about five days ahead, on days not yet learnt from."""
    from app.forecasts.models import list_models, serving_model

    with opened_store() as store, store.engine.connect() as db:
        serving = serving_model(db, as_of=store.site.today())
        stored = list_models(db)
    if not stored:
        print("No model yet. The night trains one once there is enough history.")
        return
    rows = []
    for model in stored:
        state = "accepted" if model.accepted else "set aside"
        if serving and serving.version == model.version:
            state = "serving, pinned" if model.pinned else "serving"
        own, anchor, new, current = (_errors(model.scores, of) for of in ("", "anchor_", "new_", "current_"))
        why = f"{model.reason} (new {new}; current {current})" if new and current else model.reason
        rows.append((model.version, model.as_of, state, model.harvests_known, own, anchor, why))
    print_table(["version", "as of", "state", "harvests", "error", "without network", "why"], rows)


def _errors(scores: dict[str, float], prefix: str) -> str:
    forms = {f"{prefix}height_mae_cm": "{:.2f} cm", f"{prefix}mass_mae_g": "{:,.1f} g"}
    return ", ".join(form.format(scores[name]) for name, form in forms.items() if name in scores)


@models.command()
def pin(version: Annotated[int, Argument(min=1, max=2**31 - 1)]) -> None:
    """Serve this version from the next run on, whatever is trained later."""
    _pin(version)
    print(f"Model {version} serves from the next run on. `traycast nightly` runs one now.")


@models.command()
def unpin() -> None:
    """Serve the latest accepted model again."""
    _pin(None)
    print("The latest accepted model serves from the next run on.")


def _pin(version: int | None) -> None:
    from app.forecasts.models import pin_model

    with opened_store() as store, store.engine.begin() as db:
        pin_model(db, version)
