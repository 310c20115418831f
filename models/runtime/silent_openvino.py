"""OpenVINO without its usage statistics. Import `ov` from here, and never directly.

OpenVINO reports each import and conversion through the package `openvino_telemetry`, and uses a
stub of its own when that cannot be imported. Hiding the package for a moment leaves the user's
consent file and environment alone.
"""

import sys

_TELEMETRY = "openvino_telemetry"

_loaded = sys.modules.get(_TELEMETRY)
sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
try:
    import openvino as ov
finally:
    del sys.modules[_TELEMETRY]
    if _loaded:
        sys.modules[_TELEMETRY] = _loaded

__all__ = ["ov"]
