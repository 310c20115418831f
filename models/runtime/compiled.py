"""Running a network on the CPU through OpenVINO."""

import threading
from functools import lru_cache

import numpy as np

from resight.configs.schema import Precision
from resight.models.runtime import processor
from resight.models.runtime.blueprint import Batch, Blueprint, Rounding, Signature
from resight.models.runtime.cores import core_limit
from resight.models.runtime.graphs import load_graph
from resight.models.runtime.silent_openvino import ov

MAX_STREAMS = 4  # samples in flight; further cores join these streams, which bounds the latency
SHAPES_KEPT = 4  # compiled input shapes that a network holds in memory


class CompiledNetwork:
    """Runs each sample as a request of its own, side by side on the cores.

    That is faster than sharing the cores within a sample, and a sample's result does not depend
    on the rest of its batch.
    """

    def __init__(self, blueprint: Blueprint, precision: Precision) -> None:
        shortcuts = precision == "auto"
        self._bfloat16 = shortcuts and blueprint.bfloat16 and processor.has_bfloat16()
        self._rounding = None
        if shortcuts and blueprint.int8 and (peak := processor.int8_peak()):
            self._rounding = Rounding(blueprint.int8, peak)
        self._blueprint = blueprint
        self._compiled = lru_cache(SHAPES_KEPT)(self._compile)
        self._compiling = threading.Lock()

        floats = "bfloat16" if self._bfloat16 else "float32"
        self.precision = f"int8+{floats}" if self._rounding else floats
        self.batch_size = min(processor.usable_cores(), MAX_STREAMS)

    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        with self._compiling:
            compiled = self._compiled(tuple((x.dtype.name, (1, *x.shape[1:])) for x in inputs))
        requests = []
        for sample in zip(*inputs, strict=True):
            requests.append(compiled.create_infer_request())
            requests[-1].start_async([np.ascontiguousarray(x[None]) for x in sample])
        for request in requests:
            request.wait()
        by_output = zip(*(request.output_tensors for request in requests), strict=True)
        return tuple(np.concatenate([tensor.data for tensor in output]) for output in by_output)

    def _compile(self, signature: Signature) -> ov.CompiledModel:
        graph = load_graph(self._blueprint, signature, self._rounding)
        # With fixed shapes, whatever depends on them alone is computed once.
        graph.reshape({index: list(shape) for index, (_, shape) in enumerate(signature)})
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self._bfloat16 else "f32",
            "NUM_STREAMS": str(self.batch_size),
            "INFERENCE_NUM_THREADS": core_limit() or 0,  # 0 leaves the choice to OpenVINO
            "ENABLE_CPU_PINNING": False,  # other networks and the decoder share these cores
        }
        return processor.core.compile_model(graph, "CPU", settings)
