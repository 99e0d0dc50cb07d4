"""Backups and the disk."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.terminal import opened_store, progress


def backup(
    file: Path,
    without_frames: Annotated[
        bool, Option("--without-frames", help="Leave out the raw frames. Their scans are kept.")
    ] = False,
    replace: Annotated[bool, Option("--replace", help="Overwrite FILE, once the new one is whole.")] = False,
) -> None:
    """Save the whole site in one file. It may be serving meanwhile."""
    from app.db.backup import back_up

    with opened_store() as store:
        back_up(store, file, with_frames=not without_frames, replace=replace, progress=progress)
    print(f"Saved {_size(file.stat().st_size)} in {file}")


def restore(
    file: Path,
    replace: Annotated[bool, Option("--replace", help="Delete the data that is there.")] = False,
) -> None:
    """Bring a backup back. It needs no `init` first."""
    from app.db import backup_restore
    from app.settings import read_settings

    manifest = backup_restore.restore(read_settings(), file, replace=replace, progress=progress)
    frames = "" if manifest.with_frames else ", without its raw frames"
    print(f"Restored the site as it was on {manifest.made_at:%Y-%m-%d at %H:%M} UTC{frames}")


def prune(
    keep_days: Annotated[
        int | None, Option(min=0, max=36_500, help="By default TRAYCAST_KEEP_FRAMES_DAYS.")
    ] = None,
    unmeasured: Annotated[
        bool, Option("--unmeasured", help="Also drop images that are queued, waiting or refused.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Drop the raw frames that are older than some days. Their scans are kept."""
    from app.errors import Invalid
    from app.operations.prune import prune_frames
    from app.operations.storage import storage_state

    with opened_store() as store:
        keep_days = store.settings.keep_frames_days if keep_days is None else keep_days
        if keep_days is None:
            with store.glance() as db:
                taken = _size(storage_state(db, store=store).frame_bytes)
            raise Invalid(f"raw frames take {taken}; say how many days of them to keep, as in --keep-days 30")
        old = prune_frames(store.engine, keep_days=keep_days, unmeasured=True, dry_run=True)
        due, dropped, freed = sum(day.dropped for day in old), 0, 0
        for day in prune_frames(store.engine, keep_days=keep_days, unmeasured=unmeasured, dry_run=dry_run):
            progress(f"{day.day}: {day.dropped:,} images")
            dropped, freed = dropped + day.dropped, freed + day.freed_bytes
    kept = f", but not {due - dropped:,} unmeasured (see --unmeasured)" if due > dropped else ""
    print(f"{'Would drop' if dry_run else 'Dropped'} {dropped:,} images, about {_size(freed)}{kept}")


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)
