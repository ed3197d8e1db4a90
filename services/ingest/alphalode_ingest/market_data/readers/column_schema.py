"""The recognized headers of each column, and the matching of a header row against them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from alphalode_factors import BASE_FIELDS
from alphalode_ingest.market_data.import_diagnostics import BadDataError
from alphalode_proto.v1.data_pb2 import ImportOptions

ADJUSTMENT_COLUMNS = ("adj_close", "adj_factor", "factor")
# Marks a column with an unknown header, which is carried until its values are examined.
EXTRA_PREFIX = "\0extra "

# Each column's headers in order of preference, without case, accents, spaces or punctuation.
_HEADERS_BY_COLUMN = {
    "date": "date tradedate tradingdate tradingday tradeday datetime dlycaldt datadate 日期 交易日期 交易日 trddt "
    "tradedt data datum fecha timestamp day dt time 时间 交易时间",
    "ticker": "ticker symbol concode tscode stockcode tickersymbol code instrument orderbookid windcode sinfowindcode "
    "seccode stkcd 股票代码 证券代码 成分券代码 代码 permno tic tickers symbols stock asset security name",
    "permanent_id": "permanentid permno lpermno permaticker permid figi compositefigi securityid secid sid assetid",
    "open": "open openprice openingprice pxopen sdqopen opnprc 开盘 开盘价 otwarcie eroffnung",
    "high": "high highprice highestprice pxhigh sdqhigh hiprc 最高 最高价 najwyzszy hoch",
    "low": "low lowprice lowestprice pxlow sdqlow loprc 最低 最低价 najnizszy tief",
    "close": "close closeprice closingprice closelast pxlast sdqclose clsprc 收盘 收盘价 zamkniecie schluss last price",
    "volume": "volume vol pxvolume sdqvolume dnshrtrd totaltradedquantity sharestraded 成交量 成交股数 wolumen volumen",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice adjusted sdqadjclose "
    "复权收盘价 后复权收盘价 前复权收盘价",
    "factor": "factor",
    "adj_factor": "adjfactor adjustfactor adjustmentfactor hfqfactor sdqadjfactor 复权因子 后复权因子",
    "previous_close": "preclose sdqpreclose 前收盘 前收盘价 昨收价 昨收",
    "start": "start startdate startdatetime starttime from fromdate datefrom begin begindate indate dateadded added "
    "sconindate 纳入日期 调入日期 开始日期",
    "end": "end enddate enddatetime endtime to todate dateto thru until outdate dateremoved removed sconoutdate "
    "剔除日期 调出日期 结束日期",
    "in_index": "inindex ismember member membership isconstituent constituent included",
    "member_change": "action event operation changetype 调整类型 调整方向",
    "weight": "weight weights indexweight iweight weighting weightpct weightpercent pctweight 权重 权重weight",
    "is_st": "isst stflag isriskwarning 是否st",
    "is_suspended": "issuspended suspended paused ispaused halted ishalted 是否停牌 停牌",
    "is_trading": "istrading tradestatus tradingstatus sdqtradestatus sdqtradestatuscode isopen 交易状态",
}
_POSITION_HEADERS_BY_COLUMN = {
    "shares": "quantity qty sharesheld sharecount position holding holdings units 持仓数量 证券数量 股票余额 股份余额 "
    "当前持仓 持股数量 股数 数量",
    "side": "longshort direction 持仓方向 多空 方向",
}
STATUS_COLUMNS = ("is_st", "is_suspended", "is_trading")
# A stored data set may have a field of one of these names, which then takes precedence.
_UNRESERVED_COLUMNS = ("weight", *STATUS_COLUMNS)
_INDEX_HEADERS = ("", "unnamed0", "index", "indexlevel0")  # pandas' headers for an unnamed index
_RESERVED_COLUMNS = ("file", "row", "id", "surplus", "layout")


def normalize_header(header: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", header).casefold() if char.isalnum())


@lru_cache(maxsize=1 << 16)
def get_header_variants(header: str) -> tuple[str, str]:
    """Return the normalized `header`, both whole and without a bracketed unit or a leading number."""
    return normalize_header(header), normalize_header(re.sub(r"^\d\. |[(\[（【].{0,40}[)\]）】]", "", header[:200]))


@dataclass(frozen=True)
class ColumnSchema:
    """The columns that are expected in one kind of file."""

    content_label: str
    required_columns: tuple[str, ...]
    numeric_columns: tuple[str, ...]
    date_columns: tuple[str, ...]
    text_columns: tuple[str, ...] = ()
    headers: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # normalized header -> column and rank

    def find_column(self, header: str) -> tuple[str, int] | None:
        """Return the column that `header` names and the rank of the match, where lower is better, or None."""
        for variant_index, variant in enumerate(get_header_variants(header)):
            if match := self.headers.get(variant):
                return match[0], 2 * match[1] + variant_index
        return None

    def match_headers(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """Return each column's positions in the header row `cells`.

        A column has several if its best header is repeated.
        """
        best_matches: dict[str, tuple[int, list[int]]] = {}
        for position, cell in enumerate(cells):
            if match := self.find_column(cell):
                column, rank = match
                if column not in best_matches or rank < best_matches[column][0]:
                    best_matches[column] = rank, [position]
                elif rank == best_matches[column][0]:
                    best_matches[column][1].append(position)
        positions = {column: column_positions for column, (_, column_positions) in best_matches.items()}
        if "date" in self.required_columns and "date" not in positions:
            index_positions = [
                position for position, cell in enumerate(cells) if get_header_variants(cell)[0] in _INDEX_HEADERS
            ]
            positions |= {"date": index_positions[:1]} if index_positions else {}
        return positions


def parse_column_overrides(options: ImportOptions) -> dict[str, str]:
    """Return the header that `options.column` assigns to each column.

    An empty header means that the files lack the column.
    """
    valid_columns = (*_HEADERS_BY_COLUMN, "time", *options.field, *options.group)
    pairs = [pair.partition("=") for pair in options.column]
    for name, separator, header in pairs:
        if name not in valid_columns or not separator:
            raise BadDataError(
                f"--column {name}{separator}{header}: write NAME=HEADER, where NAME is a --field, a --group or one of "
                + ", ".join([*_HEADERS_BY_COLUMN, "time"])
            )
    return {name: header for name, _, header in pairs}


def _build_schema(
    content_label: str,
    options: ImportOptions,
    required_columns: tuple[str, ...],
    numeric_columns: tuple[str, ...],
    date_columns: tuple[str, ...] = ("date",),
    text_columns: tuple[str, ...] = (),
) -> ColumnSchema:
    overrides = parse_column_overrides(options)
    columns = [name for name in ("ticker", *date_columns, *numeric_columns, *text_columns) if overrides.get(name) != ""]
    known_columns = [
        name for name in columns if name in _HEADERS_BY_COLUMN and name not in (*options.field, *options.group)
    ]
    headers = {
        header: (column, rank)
        for column in known_columns
        for rank, header in enumerate(_HEADERS_BY_COLUMN.get(column, "").split())
    }
    headers |= {normalize_header(column): (column, 0) for column in columns if column not in known_columns}
    headers |= {normalize_header(header): (column, -1) for column, header in overrides.items() if column in columns}
    return ColumnSchema(content_label, required_columns, numeric_columns, date_columns, text_columns, headers)


def build_bar_schema(options: ImportOptions) -> ColumnSchema:
    extra_columns = [*options.field, *options.group]
    for name in extra_columns:
        if (
            name.lower() in {*_HEADERS_BY_COLUMN, *_RESERVED_COLUMNS}.difference(_UNRESERVED_COLUMNS)
            or extra_columns.count(name) > 1
            or not re.fullmatch(r"\w+", name)
        ):
            raise BadDataError(
                f"{name!r} cannot name a field or group: it is reserved, repeated or not an identifier. "
                f'Rename it, as in --field other --column "other={name}"'
            )
    numeric_columns = (*BASE_FIELDS, *ADJUSTMENT_COLUMNS, "previous_close", *options.field)
    overrides = parse_column_overrides(options)
    # A ticker column that the user names is meant to identify the series.
    identifiers = () if "ticker" in overrides and "permanent_id" not in overrides else ("permanent_id",)
    return _build_schema(
        "bars",
        options,
        ("date", *BASE_FIELDS),
        numeric_columns,
        text_columns=(*identifiers, *list_status_columns(options), *options.group),
    )


def list_status_columns(options: ImportOptions) -> list[str]:
    return [name for name in STATUS_COLUMNS if name not in (*options.field, *options.group)]


def find_status_column(header: str) -> str | None:
    """Return the one of `STATUS_COLUMNS` that `header` names, if any."""
    return next((name for name in STATUS_COLUMNS if normalize_header(header) in _HEADERS_BY_COLUMN[name].split()), None)


def build_st_flag_schema(options: ImportOptions) -> ColumnSchema:
    return _build_schema("ST flags", options, ("date", "is_st"), (), text_columns=("is_st",))


def build_weight_schema(options: ImportOptions) -> ColumnSchema:
    return _build_schema("index weights", options, ("date", "ticker", "weight"), ("weight",))


def build_position_schema(options: ImportOptions) -> ColumnSchema:
    """Return the schema of an account's positions. `shares` is read as text, which shows its separators."""
    overrides = ImportOptions(column=options.column, field=["shares", "side"])
    schema = _build_schema("positions", overrides, ("ticker", "shares"), (), (), ("shares", "side"))
    headers = {
        header: (column, rank)
        for column, column_headers in _POSITION_HEADERS_BY_COLUMN.items()
        for rank, header in enumerate(column_headers.split(), 1)
        if parse_column_overrides(overrides).get(column) != ""
    }
    return replace(schema, headers=headers | dict(schema.headers))


def build_member_schema(options: ImportOptions) -> ColumnSchema:
    return _build_schema("members", options, ("ticker",), (), ("start", "end", "date"), ("in_index", "member_change"))


def build_benchmark_schema(options: ImportOptions) -> ColumnSchema:
    return _build_schema("a benchmark", options, ("date", "close"), ("open", "close", "adj_close"))
