"""The factor language: from source text to a graph that cannot look ahead, and back."""

from alphalode_factors import BASE_FIELDS
from alphalode_factors.analysis.canonical import canonicalize
from alphalode_factors.analysis.complexity import compute_complexity, compute_discount
from alphalode_factors.analysis.size import compute_lookback, get_used_fields
from alphalode_factors.analysis.zoo import Match, Zoo, compute_subtree_distance
from alphalode_factors.builtin_factors import get_builtin_factors
from alphalode_factors.ir.fields import BASE_SCHEMA, FieldKind, FieldSchema
from alphalode_factors.ir.graph import Node
from alphalode_factors.ir.limits import FactorCompileError, Limits, UnsupportedExportError
from alphalode_factors.ir.primitives import PRIMITIVES
from alphalode_factors.language_guide import LANGUAGE_GUIDE
from alphalode_factors.parsers.anonymization import anonymize_source
from alphalode_factors.parsers.compiler import compile_factor
from alphalode_factors.parsers.factor_files import Source, read_factors
from alphalode_factors.printers.kunquant import to_kunquant
from alphalode_factors.printers.pandas import describe_step, to_pandas
from alphalode_factors.printers.qlib import to_qlib

__all__ = [
    "BASE_FIELDS",
    "BASE_SCHEMA",
    "LANGUAGE_GUIDE",
    "PRIMITIVES",
    "FactorCompileError",
    "FieldKind",
    "FieldSchema",
    "Limits",
    "Match",
    "Node",
    "Source",
    "UnsupportedExportError",
    "Zoo",
    "anonymize_source",
    "canonicalize",
    "compile_factor",
    "compute_complexity",
    "compute_discount",
    "compute_lookback",
    "compute_subtree_distance",
    "describe_step",
    "get_builtin_factors",
    "get_used_fields",
    "read_factors",
    "to_kunquant",
    "to_pandas",
    "to_qlib",
]
