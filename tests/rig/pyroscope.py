"""The rules by which Pyroscope 1.20 to 2.2 takes a profile, at its default limits. They are those of its
pkg/validation and pkg/ingester/otlp, with the stricter choice where versions differ."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

BURST_BYTES = 2 << 20
Labels = list[tuple[str, str]]


def check_series(labels: Labels) -> dict[str, str]:
    assert len(labels) <= 30
    plain: dict[str, str] = {}
    for name, value in labels:
        assert re.fullmatch("[a-zA-Z_][a-zA-Z0-9_.]{0,1023}", name) and len(value.encode()) <= 2048, name
        assert plain.setdefault(name.replace(".", "_"), value) == value, f"{name} has two values"
    assert plain["__name__"] and plain["service_name"]
    return plain


def check_profile(time_ns: int, types: Sequence[str], depths: Sequence[int], size: int) -> None:
    assert -600 < time.time() - time_ns / 1e9 < 3600
    assert types and not any("-" in name for name in types)
    assert len(depths) <= 16_000 and max(depths) <= 1000 and size < BURST_BYTES


def _label(key: str, value: Any) -> tuple[str, str]:
    return key, str(getattr(value, value.WhichOneof("value")))


def series_of_otlp(request: Any) -> Iterator[tuple[dict[str, str], int]]:
    """The labels and the value that each sample of an ExportProfilesServiceRequest comes to have."""
    tables = request.dictionary
    strings = tables.string_table
    for group in request.resource_profiles:
        resource = [_label(pair.key, pair.value) for pair in group.resource.attributes]
        own = [("__delta__", "false"), ("__otel__", "true"), ("service_name", dict(resource)["service.name"])]
        for profile in (profile for scope in group.scope_profiles for profile in scope.profiles):
            kind = [
                strings[index]
                for each in (profile.sample_type, profile.period_type)
                for index in (each.type_strindex, each.unit_strindex)
            ]
            assert profile.period > 0
            is_cpu = kind == ["samples", "count", "cpu", "nanoseconds"]
            name = [("__name__", "process_cpu" if is_cpu else kind[2])]
            depths = [len(tables.stack_table[each.stack_index].location_indices) for each in profile.samples]
            check_profile(profile.time_unix_nano, kind[:1], depths, request.ByteSize())
            for sample in profile.samples:
                (value,) = sample.values
                entries = [tables.attribute_table[index] for index in sample.attribute_indices]
                attributes = [_label(strings[entry.key_strindex], entry.value) for entry in entries]
                yield check_series(own + name + resource + attributes), value * (
                    profile.period if is_cpu else 1
                )
