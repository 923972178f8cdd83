"""Whether there is room to start work."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from engine.gateways.environment import Variable, number_from_environment


def shortage(paths: Iterable[Path]) -> str | None:
    """A filesystem is low only when it is under both floors, so 0 for either turns this off."""
    floor_gb = number_from_environment(Variable.MIN_FREE_DISK_GB, 15)
    floor_percent = number_from_environment(Variable.MIN_FREE_DISK_PERCENT, 10)
    for path in paths:
        usage = shutil.disk_usage(_nearest(path))
        free_gb, free_percent = usage.free / 1e9, 100 * usage.free / max(usage.total, 1)
        if free_gb < floor_gb and free_percent < floor_percent:
            return (
                f"insufficient disk: {free_gb:.1f} GB free ({free_percent:.0f}%)"
                f" on the filesystem holding {path},"
                f" under both {floor_gb:g} GB and {floor_percent:g}%"
            )
    return None


def shortages(paths: Iterable[Path]) -> list[str]:
    """One for each filesystem that is low."""
    first_on_device: dict[int, Path] = {}
    for path in paths:
        first_on_device.setdefault(_nearest(path).stat().st_dev, path)
    return [found for path in first_on_device.values() if (found := shortage([path]))]


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())
