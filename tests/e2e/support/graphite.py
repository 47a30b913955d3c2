"""Whisper files, made and read by Graphite's own `whisper`."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import whisper  # type: ignore[import-untyped]

from support.clickhouse import Database

Points = dict[int, float]

NOW = int(time.time()) // 600 * 600 - 1230  # not on the edge of a coarse bucket
METHODS = ["average", "sum", "last", "max", "min", "avg_zero", "absmax", "absmin"]


def wave(time: int) -> float:
    return (time * 7919 % 1009 - 400) / 8


def make(
    path: Path,
    retentions: str = "10s:10m,1m:1h,10m:6h",
    method: str = "average",
    times: Iterable[int] = range(NOW - 8 * 3600, NOW + 1, 10),
    value: Callable[[int], float] = wave,
    x_files_factor: float = 0,
) -> Path:
    """Writes the points as carbon would have, five minutes' worth at a time as they came."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        archives = [whisper.parseRetentionDef(text) for text in retentions.split(",")]
        whisper.create(str(path), archives, x_files_factor, method)
    pending: dict[int, list[tuple[int, float]]] = {}
    for time_ in times:
        pending.setdefault(time_ // 300, []).append((time_, value(time_)))
    for points in pending.values():
        whisper.update_many(str(path), points, now=points[-1][0])
    return path


def archives(path: Path, now: int = NOW) -> list[tuple[int, int, Points]]:
    """What Graphite shows of each archive: its step, the start of its window, and its points."""
    found = []
    for archive in whisper.info(str(path))["archives"]:
        (start, _, step), values = whisper.fetch(str(path), now - archive["retention"], now, now)
        assert step == archive["secondsPerPoint"]
        found.append((step, start, {start + i * step: v for i, v in enumerate(values) if v is not None}))
    return found


def history(path: Path, now: int = NOW) -> Points:
    """Each instant from the finest archive that has all of its coarse bucket."""
    (_, finer_start, points), *coarser = archives(path, now)
    for step, start, buckets in coarser:
        for time_, value in buckets.items():
            within = [t for t in points if time_ <= t < time_ + step]
            if not within or time_ < finer_start:
                points = {t: v for t, v in points.items() if t not in within} | {time_: value}
        finer_start = start
    return points


def by_name(rows: Iterable[dict[str, Any]]) -> dict[str, Points]:
    series: dict[str, Points] = {}
    for row in rows:
        points = series.setdefault(row["Path"], {})
        assert row["Time"] not in points, f"{row} is stored twice"
        points[row["Time"]] = row["Value"]
    return series


def stored(db: Database, table: str = "graphite") -> dict[str, Points]:
    return by_name(db.rows(f"SELECT Path, Time, Value FROM {table}"))


def create_tables(db: Database, more: str = "") -> None:
    """Tables in which no merge can hide a row that was stored twice. They do not fsync, which saves time."""
    end = "ENGINE = MergeTree ORDER BY Path {} SETTINGS non_replicated_deduplication_window = 10000"
    db.query(
        "CREATE TABLE graphite (Path String, Value Float64, Time UInt32, Date Date, Timestamp UInt32) "
        + end.format(more)
    )
    db.query(f"CREATE TABLE graphite_index (Date Date, Level UInt32, Path String, Version UInt32) {end.format('')}")
    db.query(
        "CREATE TABLE graphite_tagged (Date Date, Tag1 String, Path String, Tags Array(String), Version UInt32) "
        + end.format("")
    )
