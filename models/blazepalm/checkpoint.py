"""Read BlazePalm's weights out of a .tflite file, without TensorFlow."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import tflite
from tflite import BuiltinOperator as Op

from resight.models import weights
from resight.models.blazepalm.variants import REGRESSORS, VARIANTS, Variant
from resight.models.interface import Floats

_FLOAT_TYPES = {tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.FLOAT32: "<f4"}
_TORCH_AXES = {  # of each kind of kernel
    Op.CONV_2D: (0, 3, 1, 2),
    Op.DEPTHWISE_CONV_2D: (3, 0, 1, 2),
    Op.TRANSPOSE_CONV: (3, 0, 1, 2),
    Op.CUSTOM: (3, 0, 1, 2),  # MediaPipe's Convolution2DTransposeBias
}


class TfliteCheckpoint:
    def __init__(self, file: Path) -> None:
        self._file = file
        with weights.reading(file):
            self._model = tflite.Model.GetRootAs(file.read_bytes())
            self._graph = self._model.Subgraphs(0)
            self._operators = [
                (self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode(), operator)
                for operator in map(self._graph.Operators, range(self._graph.OperatorsLength()))
            ]
            self.variant = self._recognise()

    def tensors(self) -> Iterator[Floats]:
        """Yield the weights in torch's layout: the trunk's in order of use, then the heads'."""
        halves = {op.Outputs(0): op.Inputs(0) for op in self._of_kind(Op.DEQUANTIZE)}
        for kind, operator in sorted(self._operators, key=lambda pair: self._rank(pair[1])):
            if kind == Op.DEQUANTIZE:
                continue
            for index in operator.InputsAsNumpy():
                values = self._constant(halves.get(index, index))
                if values is not None:
                    is_kernel = values.ndim == 4 and kind in _TORCH_AXES
                    yield values.transpose(_TORCH_AXES[kind]) if is_kernel else values.ravel()

    def _recognise(self) -> Variant:
        size = self._graph.Tensors(self._graph.Inputs(0)).Shape(1)
        modules = len(self._of_kind(Op.DEPTHWISE_CONV_2D))
        for variant in VARIANTS:
            if (variant.size, variant.modules) == (size, modules):
                return variant
        raise weights.DamagedWeights(self._file, "is not a BlazePalm model")

    def _rank(self, operator: tflite.Operator) -> tuple[int, int]:
        """Sort the trunk first, then score heads, then box heads, each from the finest map."""
        if operator.Outputs(0) not in self._flattened:
            return 0, 0
        _, rows, _, channels = self._graph.Tensors(operator.Outputs(0)).ShapeAsNumpy()
        return (1 if channels < REGRESSORS else 2), -rows

    @cached_property
    def _flattened(self) -> set[int]:
        """The heads' outputs, which are the only tensors that get reshaped."""
        return {operator.Inputs(0) for operator in self._of_kind(Op.RESHAPE)}

    def _of_kind(self, wanted: int) -> list[tflite.Operator]:
        return [operator for kind, operator in self._operators if kind == wanted]

    def _constant(self, index: int) -> Floats | None:
        """Return a tensor's values, if it is made of floats and the file stores them."""
        tensor = self._graph.Tensors(index)
        stored = self._model.Buffers(tensor.Buffer())
        if tensor.Type() not in _FLOAT_TYPES or not stored.DataLength():
            return None
        values = stored.DataAsNumpy().view(_FLOAT_TYPES[tensor.Type()])
        return values.reshape(tensor.ShapeAsNumpy()).astype(np.float32)
