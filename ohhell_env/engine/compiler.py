"""Two changes to how numba compiles the engine. They alter its speed, and none of its results.

The engine's loops run a few times each, where unrolling only adds branches that cannot be predicted
and doubles the time to compile. And the engine never counts from an array's end, so the test for a
negative index can go, as with Cython's `wraparound=False`.
"""

from typing import Any

from numba.core import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_Lower: Any = Lower  # numba does not annotate it


class EngineCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_EngineLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _EngineLower(_Lower):  # type: ignore[misc]
    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.function.attributes.add("optsize")

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        return super().lower_getitem(resty, expr, value, index, _with_unsigned_index(signature))

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        signature = _with_unsigned_index(signature)
        return super().lower_setitem(target_var, index_var, value_var, signature)


@register_pass(mutates_CFG=True, analysis_only=False)
class _EngineLowering(NativeLowering):
    _name = "ohhell_engine_lowering"

    @property
    def lowering_class(self) -> type[Lower]:
        return _EngineLower


def _with_unsigned_index(signature: Any) -> Any:
    array, index, *value = signature.args
    if isinstance(array, types.Array):
        if isinstance(index, types.Integer):
            index = types.uintp
        elif isinstance(index, types.UniTuple) and isinstance(index.dtype, types.Integer):
            index = types.UniTuple(types.uintp, index.count)
    return signature.replace(args=(array, index, *value))
