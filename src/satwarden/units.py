"""Units of measure: which words are units, and how those of one quantity convert."""

import unicodedata

_PREFIXES = {"p": 1e-12, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_PREFIXED = "V A W Wh Ah VA Ω ohm Hz Pa bar T J N Nm Nms m m/s g s rad rad/s B B/s bit bps b/s Gy"
_PLAIN = "°C °F K % dB dBm dBW rpm ° °/s deg/s arcsec psi ppm lux G counts DN W/m2 m/s2"
_SECONDS = {
    1e-6: "usec microsecond microseconds",
    1e-3: "msec millisecond milliseconds",
    1.0: "sec secs second seconds",
    60.0: "min mins minute minutes",
    3_600.0: "h hr hour hours",
    86_400.0: "d day days",
    604_800.0: "week weeks",
    31_536_000.0: "year years",
}
_DURATIONS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))

# Each spelling's size, and the unit that the size is in.
_SIZES: dict[str, tuple[float, str]] = {
    **{prefix + unit: (size, unit) for unit in _PREFIXED.split() for prefix, size in _PREFIXES.items()},
    **{unit: (1.0, unit) for unit in _PLAIN.split()},
    **{word: (size, "s") for size, words in _SECONDS.items() for word in words.split()},
    **{f"{prefix}iB": (1024.0**power, "B") for power, prefix in enumerate("KMGT", start=1)},
    **dict.fromkeys(("degC", "deg C", "C", "oC"), (1.0, "°C")),
    **dict.fromkeys(("deg", "degrees"), (1.0, "°")),
    "RPM": (1.0, "rpm"),
    "bytes": (1.0, "B"),
}


def plain(text: str) -> str:
    """One spelling for look-alike characters, such as ℃ and °C."""
    return unicodedata.normalize("NFKC", text.replace("º", "°")).strip()


def is_unit(text: str) -> bool:
    return plain(text) in _SIZES


def base_unit(unit: str) -> str:
    return _SIZES.get(plain(unit), (1.0, unit))[1]


def conversion(unit: str, wanted: str) -> float | None:
    """What to multiply by to go from `unit` to `wanted`; None if they measure different things."""
    size, base = _SIZES.get(plain(unit), (1.0, unit))
    wanted_size, wanted_base = _SIZES.get(plain(wanted), (1.0, wanted))
    return size / wanted_size if base == wanted_base else None


def duration(seconds: float) -> str:
    size_s, unit = next((pair for pair in _DURATIONS if pair[0] <= seconds), (1e-3, "ms"))
    return f"{round(seconds / size_s, 1):g} {unit}"
