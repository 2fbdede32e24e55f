"""Clocks, power and throttling from the driver's NVML library, where it is present.

Through ctypes, because a runner need not have any package but torch.
"""

import ctypes
from contextlib import suppress
from statistics import median
from typing import Any

_SM, _MEMORY = 1, 2
_REASONS = {
    0x4: "power_cap",
    0x8: "hw_slowdown",
    0x20: "sw_thermal",
    0x40: "hw_thermal",
    0x80: "power_brake",
}


class Monitor:
    """Without NVML, each figure is None."""

    def __init__(self, uuid: str) -> None:
        self._library: ctypes.CDLL | None = None
        self._device = ctypes.c_void_p()
        self._readings: list[dict[str, int | None]] = []
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL("libnvidia-ml.so.1")
            name, handle = f"GPU-{uuid}".encode(), ctypes.byref(self._device)
            if not library.nvmlInit_v2() and not library.nvmlDeviceGetHandleByUUID(name, handle):
                self._library = library

    def _get(self, what: str, *arguments: int) -> int | None:
        value = ctypes.c_ulonglong()  # wide enough for every figure, on a little-endian host
        function = getattr(self._library, f"nvmlDeviceGet{what}", None)
        return (
            value.value
            if function and not function(self._device, *arguments, ctypes.byref(value))
            else None
        )

    def driver(self) -> str | None:
        text = ctypes.create_string_buffer(96)
        is_known = self._library and not self._library.nvmlSystemGetDriverVersion(text, len(text))
        return text.value.decode() if is_known else None

    def read(self) -> None:
        self._readings.append(
            {
                "sm": self._get("ClockInfo", _SM),
                "memory": self._get("ClockInfo", _MEMORY),
                "milliwatts": self._get("PowerUsage"),
                "reasons": self._get("CurrentClocksThrottleReasons"),
            }
        )

    def summary(self) -> dict[str, Any]:
        """Of the readings since the last summary."""
        readings, self._readings = self._readings, []

        def known(name: str) -> list[int]:
            return [value for reading in readings if (value := reading[name]) is not None]

        def typical(name: str, unit: float = 1) -> float | None:
            return median(known(name)) / unit if known(name) else None

        seen = [name for bit, name in _REASONS.items() if any(bit & r for r in known("reasons"))]
        return {
            "sm_clock_mhz": typical("sm"),
            "max_sm_clock_mhz": self._get("MaxClockInfo", _SM),
            "memory_clock_mhz": typical("memory"),
            "power_w": typical("milliwatts", 1000),
            "throttle_reasons": seen if known("reasons") else None,
        }
