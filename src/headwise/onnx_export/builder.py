"""Construction of ONNX graphs from NumPy-like expressions."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSET = 17
"""The version of the standard operator set, which the bundled networks also use."""

_IR_VERSION = 8
_FLOAT = np.dtype(np.float32)
_BOOLEAN_OPERATORS = frozenset({"Equal", "Greater", "Less"})

type Shape = Sequence[int | str | None]


def _make_binary_method(operator: str, *, reflected: bool = False) -> Callable[..., Any]:
    def apply_operator(self: Tensor, other: Any) -> Tensor:
        operands = (other, self) if reflected else (self, other)
        return self.graph.apply(operator, *(self.promote(operand) for operand in operands))

    return apply_operator


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Arithmetic on it adds nodes; constants take the tensor's dtype."""

    graph: GraphBuilder
    name: str
    dtype: np.dtype[Any]

    # Makes `array + tensor` call the tensor's reflected method.
    __array_ufunc__ = None

    __add__ = __radd__ = _make_binary_method("Add")
    __mul__ = __rmul__ = _make_binary_method("Mul")
    __sub__ = _make_binary_method("Sub")
    __rsub__ = _make_binary_method("Sub", reflected=True)
    __truediv__ = _make_binary_method("Div")
    __rtruediv__ = _make_binary_method("Div", reflected=True)
    __matmul__ = _make_binary_method("MatMul")
    __gt__ = _make_binary_method("Greater")
    __lt__ = _make_binary_method("Less")
    __and__ = _make_binary_method("And")
    __or__ = _make_binary_method("Or")
    maximum = _make_binary_method("Max")
    minimum = _make_binary_method("Min")

    def promote(self, value: Tensor | ArrayLike) -> Tensor:
        """Return `value` as a tensor, converting a constant to this tensor's dtype."""
        return value if isinstance(value, Tensor) else self.graph.add_constant(value, self.dtype)

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        """Apply the ONNX `operator` with this tensor as its first input."""
        return self.graph.apply(operator, self, *operands, **attributes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Cast to `dtype`."""
        target = np.dtype(dtype)
        if target == self.dtype:
            return self
        cast = self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(target))
        return Tensor(self.graph, cast.name, target)

    def reshape(self, *shape: int) -> Tensor:
        """Reshape; a dimension of 0 keeps the input's size."""
        return self.apply("Reshape", shape)

    def take(self, indices: Tensor | ArrayLike, axis: int = 0) -> Tensor:
        """Select `indices` along `axis`."""
        return self.apply("Gather", indices, axis=axis)

    def take_first(self, count: Tensor) -> Tensor:
        """Select the first `count` rows."""
        return self.apply("Slice", [0], count, [0])

    def split_columns(self, count: int) -> list[Tensor]:
        """Return the first `count` columns of a matrix, each with shape ``(n, 1)``."""
        return [self.take([index], axis=1) for index in range(count)]

    def find_largest(self, count: Tensor) -> Tensor:
        """Return the indices of a vector's `count` largest elements."""
        names = self.graph.add_node("TopK", [self, count], output_count=2)
        return Tensor(self.graph, names[1], np.dtype(np.int64))

    def sum(self, axis: int) -> Tensor:
        """Sum along `axis`, which is kept with size 1."""
        return self.apply("ReduceSum", [axis])

    def get_shape(self) -> Tensor:
        """Return the shape as a vector of int64."""
        return Tensor(self.graph, self.apply("Shape").name, np.dtype(np.int64))


def where(condition: Tensor, if_true: Tensor, if_false: Tensor | ArrayLike) -> Tensor:
    """Select elementwise between two values."""
    selected = condition.apply("Where", if_true, if_true.promote(if_false))
    return Tensor(condition.graph, selected.name, if_true.dtype)


def concatenate(tensors: Sequence[Tensor], axis: int) -> Tensor:
    """Join `tensors` along `axis`."""
    return tensors[0].apply("Concat", *tensors[1:], axis=axis)


class GraphBuilder:
    """Accumulates the nodes of one model, including those of its loop bodies."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._names = (f"value{index}" for index in itertools.count())
        self._model_prefixes: dict[bytes, str] = {}

    def add_input(self, name: str, dtype: DTypeLike, shape: Shape) -> Tensor:
        """Declare an input of the model."""
        tensor = Tensor(self, name, np.dtype(dtype))
        self._inputs.append(_create_value_info(tensor, shape))
        return tensor

    def add_constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """Add a constant."""
        array = np.asarray(value, dtype)
        tensor = Tensor(self, next(self._names), array.dtype)
        proto = numpy_helper.from_array(array)
        self._nodes.append(helper.make_node("Constant", [], [tensor.name], value=proto))
        return tensor

    def apply(self, operator: str, first: Tensor, *others: Any, **attributes: Any) -> Tensor:
        """Add a node with one output, which has the dtype of `first` unless it is a comparison."""
        operands = [
            operand if isinstance(operand, Tensor) else self.add_constant(operand)
            for operand in (first, *others)
        ]
        dtype = np.dtype(bool) if operator in _BOOLEAN_OPERATORS else first.dtype
        (name,) = self.add_node(operator, operands, output_count=1, **attributes)
        return Tensor(self, name, dtype)

    def add_node(
        self, operator: str, inputs: Sequence[Tensor], output_count: int, **attributes: Any
    ) -> list[str]:
        """Add a node, and return the names of its outputs."""
        input_names = [tensor.name for tensor in inputs]
        output_names = list(itertools.islice(self._names, output_count))
        self._nodes.append(helper.make_node(operator, input_names, output_names, **attributes))
        return output_names

    def add_loop(
        self, count: Tensor, body: Callable[..., Tensor], shape: Shape, state: Tensor | None = None
    ) -> Tensor:
        """Add a loop whose body returns one tensor of the given `shape`.

        With a `state`, ``body(index, state)`` returns the next state, and the last one is the
        result. Without one, the values of ``body(index)`` are stacked along a new first axis.
        `count` must be at least 1: OpenCV 5.1 takes a count of 0 to mean no limit.
        """
        index = Tensor(self, next(self._names), np.dtype(np.int64))
        condition = Tensor(self, next(self._names), np.dtype(bool))
        initial_states = [] if state is None else [state]
        states = [Tensor(self, next(self._names), initial.dtype) for initial in initial_states]

        outer_nodes, self._nodes = self._nodes, []
        # The index is a scalar in ONNX Runtime and a vector in OpenCV.
        result = body(index.reshape(1), *states)
        next_condition = condition.apply("Identity")
        body_nodes, self._nodes = self._nodes, outer_nodes

        inputs = [_create_value_info(index, []), _create_value_info(condition, [])]
        inputs += [_create_value_info(tensor, shape) for tensor in states]
        outputs = [_create_value_info(next_condition, []), _create_value_info(result, shape)]
        graph = helper.make_graph(body_nodes, next(self._names), inputs, outputs)
        loop = self.apply("Loop", count.take(0), True, *initial_states, body=graph)
        return Tensor(self, loop.name, result.dtype)

    def add_model(self, serialized: bytes, model_input: Tensor) -> dict[str, Tensor]:
        """Inline a model with one input and float32 outputs, and return its outputs by name.

        A model that is inlined several times stores its weights once.
        """
        graph = onnx.load_from_string(serialized).graph
        is_new = serialized not in self._model_prefixes
        prefix = self._model_prefixes.setdefault(serialized, next(self._names))
        names = {"": "", graph.input[0].name: model_input.name}
        for weights in graph.initializer:
            weights.name = names.setdefault(weights.name, f"{prefix}/{weights.name}")
        if is_new:
            self._initializers += graph.initializer
        for node in graph.node:
            names |= {name: next(self._names) for name in node.output if name}
            node.input[:] = [names[name] for name in node.input]
            node.output[:] = [names[name] for name in node.output]
            node.ClearField("name")
            if node.op_type == "Gemm":
                # OpenCV 5.1 fails to load a quantised Gemm that it can fuse with its input's
                # DequantizeLinear. ONNX Runtime removes this node before its own fusion.
                node.input[0] = Tensor(self, node.input[0], _FLOAT).apply("Identity").name
            self._nodes.append(node)
        return {output.name: Tensor(self, names[output.name], _FLOAT) for output in graph.output}

    def build_model(self, outputs: dict[str, tuple[Tensor, Shape]]) -> onnx.ModelProto:
        """Return the finished model, given each output's tensor and shape by name."""
        infos = []
        for name, (tensor, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
            infos.append(_create_value_info(Tensor(self, name, tensor.dtype), shape))
        graph = helper.make_graph(self._nodes, "headwise", self._inputs, infos, self._initializers)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def _create_value_info(tensor: Tensor, shape: Shape) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, element_type, shape)
