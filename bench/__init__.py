"""Ferrule beside other runtimes. Importing this package switches their telemetry off."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO reports its own import, unless it cannot import this module.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
