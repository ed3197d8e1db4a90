"""The `Operator` type and the traits that parsers, printers and analyses read from it.

Every default claims nothing about the operator, so an omitted trait costs a simplification and never a wrong value.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto


class Axis(Enum):
    """Where an operator reads its inputs."""

    LEAF = "leaf"
    BAR = "bar"  # the same bar
    WINDOW = "window"  # the ticker's last `window` bars; a window of 0 expands from its first bar
    HISTORY = "history"  # a running state over the ticker's bars so far
    DAY = "day"  # statistics from the same day's members, applied to every bar of that day


class Nullability(Enum):
    """When the result can be missing although no input is."""

    POSSIBLE = auto()
    DURING_WARM_UP = auto()  # for finite inputs, only before the first result
    AT_INFINITY = auto()  # only for an infinite input, as in inf - inf
    NEVER = auto()


class Finiteness(Enum):
    """When a result that is not missing is finite."""

    UNKNOWN = auto()
    FOR_FINITE_INPUTS = auto()
    ALWAYS = auto()


class Sign(Enum):
    """The provable sign of the result."""

    UNKNOWN = auto()
    PRESERVED = auto()  # positive if all inputs are, and non-negative if all inputs are
    NON_NEGATIVE = auto()


class Scaling(Enum):
    """The result's unit, for inputs that become k**power * v + offset * log(k) when one ticker's prices scale by k."""

    UNKNOWN = auto()  # dimensionless inputs give a dimensionless result; nothing else is known
    INVARIANT = auto()  # dimensionless for any inputs
    EQUIVARIANT = auto()  # the first input's power and offset
    LINEAR = auto()  # the first input's power; requires offset 0
    CENTERED = auto()  # the first input's power; removes the offset
    BILINEAR = auto()  # the sum of the first and last input's powers; removes the offsets
    SELECTION = auto()  # the common unit of the last two inputs
    COMPARISON = auto()  # dimensionless; requires a common unit
    SUM = auto()
    DIFFERENCE = auto()
    NEGATION = auto()
    PRODUCT = auto()
    QUOTIENT = auto()
    POWER = auto()
    SQUARE_ROOT = auto()
    LOG = auto()
    LOG1P = auto()
    SIGN = auto()


class Affinity(Enum):
    """f(k * x + c) in terms of f(x), for constants k and c. The canonical form uses it to move k and c outwards."""

    UNKNOWN = auto()
    EQUIVARIANT = auto()  # k * f(x) + c
    LINEAR = auto()  # k * f(x) if c is 0
    ODD = auto()  # f(-x) is -f(x)
    DISPERSION = auto()  # abs(k) * f(x)
    SIGNED_DISPERSION = auto()  # k * f(x)
    SHAPE = auto()  # f(x)
    SIGNED_SHAPE = auto()  # sign(k) * f(x)


class Risk(Enum):
    """The class of statistic that a call counts as in the complexity score."""

    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()


@dataclass(frozen=True, slots=True)
class Operator:
    name: str  # stored data: it enters graph digests, and names its implementation in the engine
    axis: Axis
    arity: int
    description: str
    params: tuple[str, ...] = ()
    _: KW_ONLY
    commutative: bool = False
    predicate: bool = False  # the result is always 0 or 1
    grouped: bool = False  # the last input identifies a group
    variadic: bool = False  # `arity` is the minimum number of inputs
    risk: Risk = Risk.LOW

    propagates_missing: bool = False  # a missing input always gives a missing result
    nullability: Nullability = Nullability.POSSIBLE
    finiteness: Finiteness = Finiteness.UNKNOWN
    sign: Sign = Sign.UNKNOWN

    scaling: Scaling = Scaling.UNKNOWN
    exact_scaling: bool = True  # `scaling` holds to the last bit when k is a power of two

    affinity: Affinity = Affinity.UNKNOWN
    canonical_sign: Sign | None = None  # replaces `sign` in the canonical form, whose digests are stored data
    monotonic: bool = False  # preserves each day's order of tickers
    mirror: str = ""  # the operator that replaces it when its input is negated
    canonical_name: str = ""  # the operator that it equals on inputs without missing values

    pandas_function: str = ""  # the built-in function of pandas factors, if pandas has no spelling
    standalone_function: str = ""  # the function in printers/helpers.txt, if it is not `pandas_function`
    qlib: str = ""
    kunquant: str = ""
    formula: str = ""  # the name in formulas, if neither Qlib nor KunQuant has one
