"""Stores market data as a snapshot of Parquet blobs."""

import io

import polars as pl

from alphalode_common.storage.blobs import BlobStore
from alphalode_factors import BASE_FIELDS
from alphalode_factors.data.market import Market, Universe
from alphalode_proto import v1 as pb

_STANDARD_COLUMNS = ("date", "ticker", *BASE_FIELDS)


def put_frame(blobs: BlobStore, kind: str, frame: pl.DataFrame) -> str:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4")
    return blobs.put_blob(kind, [buffer.getvalue()])


def get_frame(blobs: BlobStore, name: str, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(blobs.get_path(name), columns=columns, glob=False)


def get_optional_frame(blobs: BlobStore, name: str) -> pl.DataFrame | None:
    return get_frame(blobs, name) if name else None


def _put_optional_frame(blobs: BlobStore, frame: pl.DataFrame | None) -> str:
    return "" if frame is None else put_frame(blobs, "bars", frame)


def store_snapshot(blobs: BlobStore, market: Market, region: str, days_per_year: int = 0) -> pb.Snapshot:
    extra_schema, dates = market.bars.drop(_STANDARD_COLUMNS).schema, market.bars["date"]
    snapshot = pb.Snapshot(
        bars=put_frame(blobs, "bars", market.bars),
        members=_put_optional_frame(blobs, market.members),
        benchmark=_put_optional_frame(blobs, market.benchmark),
        market=region,
        days_per_year=days_per_year,
        span=pb.Period(first=str(dates.min()), last=str(dates.max())),
        fields=[name for name, dtype in extra_schema.items() if dtype != pl.String],
        groups=[name for name, dtype in extra_schema.items() if dtype == pl.String],
    )
    store_universe_tables(blobs, market, snapshot)
    return snapshot


def store_universe_tables(blobs: BlobStore, market: Market, snapshot: pb.Snapshot) -> None:
    """Store the index weights, the ST intervals and the further universes of `market`, and set them in `snapshot`."""
    snapshot.weights, snapshot.st = _put_optional_frame(blobs, market.weights), _put_optional_frame(blobs, market.st)
    del snapshot.universes[:]
    for name, universe in sorted(market.universes.items()):
        members, weights = (_put_optional_frame(blobs, frame) for frame in (universe.members, universe.weights))
        snapshot.universes.add(name=name, members=members, weights=weights)


def load_snapshot(blobs: BlobStore, snapshot: pb.Snapshot) -> Market:
    return Market(
        bars=get_frame(blobs, snapshot.bars),
        members=get_optional_frame(blobs, snapshot.members),
        benchmark=get_optional_frame(blobs, snapshot.benchmark),
        weights=get_optional_frame(blobs, snapshot.weights),
        st=get_optional_frame(blobs, snapshot.st),
        universes={
            universe.name: Universe(get_frame(blobs, universe.members), get_optional_frame(blobs, universe.weights))
            for universe in snapshot.universes
        },
    )
