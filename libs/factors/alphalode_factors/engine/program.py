"""Turns graphs into a table of steps over a few registers. Nothing is compiled: a step is the address of a kernel."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alphalode_factors.engine.arrays import Floats, Indices, allocate_lanes, get_address

# Importing these modules registers their kernels.
from alphalode_factors.engine.kernels import cross_section, elementwise, order, recursive, window  # noqa: F401
from alphalode_factors.engine.kernels.columns import ROW_BYTES
from alphalode_factors.engine.kernels.interpreter import CONSTANT, FIELD, FROM_GRID, REGISTER, STEP_SIZE
from alphalode_factors.engine.kernels.jit import get_kernel_address
from alphalode_factors.ir.graph import Node, create_constant, create_node
from alphalode_factors.ir.operators import OPERATORS, Axis

_KEYWORD_VALUES = {"min": 0.0, "average": 0.5, "max": 1.0, "oldest": 0.0, "newest": 1.0}
_MIN_PARAM_COUNT = 4  # window kernels read this many
_POWERS: Mapping[float, Callable[[Node], Node]] = {
    -1.0: lambda x: create_node("div", create_constant(1), x),
    0.5: lambda x: create_node("sqrt", x),
    2.0: lambda x: create_node("mul", x, x),
    3.0: lambda x: create_node("mul", create_node("mul", x, x), x),
    4.0: lambda x: create_node("mul", create_node("mul", x, x), create_node("mul", x, x)),
}


@dataclass(frozen=True)
class Program:
    steps: Indices
    register_count: int
    arrays: tuple[Floats, ...]  # Keeps alive the arrays that `steps` point to.


def _simplify_power(step: Node) -> Node:
    if step.op == "pow" and step.inputs[1].op == "const":
        exponent: Any = step.inputs[1].params[0]
        return _POWERS[exponent](step.inputs[0]) if exponent in _POWERS else step
    return step


def _has_valid_params(named: Mapping[str, Any]) -> bool:
    """Return whether `named` keeps a kernel inside its arrays and behind the current bar. Kernels do not check."""
    length, weights = named.get("window", 0), named.get("weights", (0.0,))
    rows = [(count, row) for count, row in enumerate(weights, 1) if isinstance(row, tuple)]
    return bool(
        (length == 0 or length >= 1)
        and named.get("periods", 0) >= 0
        and 0 <= named.get("q", 0) <= 1
        and weights
        and all(len(row) in (0, count) for count, row in rows)
    )


def _encode_params(step: Node) -> Floats:
    params: Any = step.params
    if not _has_valid_params(dict(zip(OPERATORS[step.op].params, params, strict=True))):
        raise ValueError(f"{step.op} cannot take the parameters {params}")
    if step.op == "dot":
        params = (*params[:2], len(params[2]), *params[2])
    elif step.op == "sorted_dot":
        rows = params[2]
        starts = 3 + len(rows) + np.cumsum([0, *map(len, rows)])
        row_starts = (start if row else 0 for start, row in zip(starts, rows, strict=False))
        params = (*params[:2], len(rows), *row_starts, *(weight for row in rows for weight in row))
    numbers = [_KEYWORD_VALUES[param] if isinstance(param, str) else param for param in params]
    return np.array(numbers + [0.0] * (_MIN_PARAM_COUNT - len(numbers)), np.float64)


def walk_postorder(roots: Sequence[Node], leaves: Collection[Node]) -> Iterator[tuple[Node, Node, tuple[Node, ...]]]:
    """Yield each node that `roots` need once, inputs first, with the node that runs instead of it and that node's
    inputs.
    """
    seen: set[Node] = set()
    stack: list[tuple[Node, Node | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        current, run = stack.pop()
        if run is not None:
            yield current, run, () if current in leaves else run.inputs
        elif current not in seen:
            seen.add(current)
            run = _simplify_power(current)
            stack.append((current, run))
            if current not in leaves:
                stack.extend((operand, None) for operand in reversed(run.inputs))


def compile_program(
    outputs: Sequence[tuple[Node, Floats]], move: int, get_field: Callable[[str], Floats], grids: Mapping[Node, Floats]
) -> Program:
    """Steps that `move` each node's values to its array. `grids` holds the cross-sectional nodes, already computed."""
    targets: dict[Node, list[Floats]] = {}
    for root, target in outputs:
        targets.setdefault(root, []).append(target)
    needed = list(walk_postorder(list(targets), grids))
    uses = Counter(operand for _, _, inputs in needed for operand in inputs)
    constants = allocate_lanes(len(needed))
    arrays, first_constant = [constants], get_address(constants)
    operands: dict[Node, tuple[int, int]] = {}
    steps: list[tuple[int, ...]] = []
    free: list[int] = []
    register_count = 0

    def release_register(used: Node) -> None:
        if not uses[used] and operands[used][0] == REGISTER:
            free.append(operands[used][1])

    def consume_inputs(inputs: tuple[Node, ...]) -> None:
        for operand in inputs:
            uses[operand] -= 1
            release_register(operand)

    for number, (current, run, inputs) in enumerate(needed):
        if run.op == "field":
            arrays.append(get_field(str(run.params[0])))
            operands[current] = (FIELD, get_address(arrays[-1]))
        elif run.op == "const":
            constants[number] = run.params[0]
            operands[current] = (CONSTANT, first_constant + number * ROW_BYTES)
        if run.op not in ("field", "const") or (run.op == "const" and current in targets):
            input_operands = [operands[operand] for operand in inputs] or [operands.get(current, (REGISTER, 0))]
            in_place = OPERATORS[run.op].axis is Axis.BAR
            if in_place:
                consume_inputs(inputs)
            if not free:
                free.append(register_count)
                register_count += 1
            operands[current] = (REGISTER, free.pop())
            if not in_place:
                consume_inputs(inputs)
            if current in grids:
                action = (FROM_GRID, get_address(grids[current]))
            elif run.op == "const":
                action = (get_kernel_address("copy"), 0)
            elif in_place:
                action = (get_kernel_address(run.op), 0)
            else:
                arrays.append(_encode_params(run))
                action = (get_kernel_address(run.op), get_address(arrays[-1]))
            x, y, z = (*input_operands, input_operands[0], input_operands[0])[:3]
            steps.append((*action, *operands[current], *x, *y, *z))
        steps.extend((move, get_address(target), *operands[current] * 4) for target in targets.get(current, ()))
        release_register(current)
    return Program(np.array(steps, np.int64).reshape(-1, STEP_SIZE), register_count, tuple(arrays))
