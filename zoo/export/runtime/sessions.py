"""The ONNX graphs of an export."""

import os
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.interfaces import Arrays


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Any] = {}

    def run(self, name: str, inputs: Arrays) -> Arrays:
        if name not in self._open:
            self._open[name] = _session(self._folder / f"{name}.onnx")
        session = self._open[name]
        outputs = session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})
        return {o.name: value for o, value in zip(session.get_outputs(), outputs, strict=True)}


def _session(file: Path) -> Any:
    # Microsoft's builds report their use, unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    try:
        return onnxruntime.InferenceSession(str(file), options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ZooError(f"{file} cannot be loaded. Copy it again. ({error})") from None
