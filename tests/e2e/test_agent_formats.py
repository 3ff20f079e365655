"""What the agent sends to Pyroscope and by OTLP, read by decoders that are not ours."""

import ast
import gzip
import subprocess
import time
import uuid

import pytest
from rig import php, pyroscope, tools
from rig.agent import QUICK, Machine
from rig.child import wait_until
from rig.profile import SPINNER
from rig.service import get
from rig.stand_ins import ApiServer, Receiver, deployment_pod

OTLP_FILES = ["common/v1/common", "resource/v1/resource", "profiles/v1development/profiles"]
OTLP_SERVICE = "collector/profiles/v1development/profiles_service"


@pytest.fixture(scope="module")
def protobuf():
    try:
        from google import protobuf
        from google.protobuf import descriptor_pool, empty_pb2, message_factory  # noqa: F401
    except ImportError:
        raise tools.Missing("python3-protobuf is not installed: run scripts/setup.sh e2e") from None
    return protobuf


@pytest.fixture(scope="module")
def otlp_request(protobuf):
    """The class, from the descriptors in OpenTelemetry's package. Its code needs a newer protobuf."""
    package = tools.installed(tools.CACHE / "opentelemetry-proto-1.45.1")
    pool = protobuf.descriptor_pool.DescriptorPool()
    for name in [*OTLP_FILES, OTLP_SERVICE]:
        source = next(package.glob(f"**/opentelemetry/proto/{name}_pb2.py")).read_text()
        constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
        pool.AddSerializedFile(max((value for value in constants if isinstance(value, bytes)), key=len))
    name = "opentelemetry.proto.collector.profiles.v1development.ExportProfilesServiceRequest"
    return protobuf.message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName(name))


@pytest.fixture(scope="module")
def received():
    """The requests for a .NET pod and a PHP script: to Pyroscope, and by OTLP."""
    with Machine() as machine, Receiver(b"") as pushed, Receiver(b"") as otlp:
        folder = machine.hotprobe.folder
        with ApiServer(folder / "account") as api:
            place = machine.pod_place()
            api.put(deployment_pod(place.uid, place.container_id, "checkout"))
            targets = [machine.dotnet("spin", place=place), machine.php(php.SCRIPTS / "paced.php", 0.5)]
            (folder / "password").write_text("1234:secret\n")
            flags = ["--pyroscope", pushed.url, "--pyroscope-tenant", "team-a", "--otlp", otlp.url]
            flags += ["--pyroscope-token-file", folder / "password", *QUICK]
            flags += ["--labels", "service_name=other,a.b=1,a_b=2"]
            agent = machine.agent(
                *flags, env={**api.environment, "HOTPROBE_TOKEN": "only-for-our-own-server"}
            )
            for target in targets:
                agent.wait_for_state(target.pid, "profiling")
            targets[0].wait_for_cpu(1)
            targets[1].wait_for_cpu(0.3)
            agent.stop()
    return pushed.accepted, otlp.accepted


def test_pyroscope_gets_a_pprof_with_its_labels(received, protobuf, tmp_path):
    def fields(body, number):
        message = protobuf.empty_pb2.Empty.FromString(body)
        return [field.data for field in message.UnknownFields() if field.field_number == number]

    kinds, files = set(), []
    for request in received[0]:
        assert (request.path, request.headers["content-type"]) == (
            "/push.v1.PusherService/Push",
            "application/proto",
        )
        assert request.headers["x-scope-orgid"] == "team-a"
        assert request.headers["authorization"] == "Basic MTIzNDpzZWNyZXQ="
        (series,) = fields(request.body, 1)
        pairs = [(fields(pair, 1)[0].decode(), fields(pair, 2)[0].decode()) for pair in fields(series, 1)]
        labels = pyroscope.check_series(pairs)
        (sample,) = fields(series, 2)
        pprof = gzip.decompress(fields(sample, 1)[0])
        strings = [text.decode() for text in fields(pprof, 6)]
        types = [strings[fields(each, 1)[0]] for each in fields(pprof, 1)]
        # A location takes one byte or more.
        depths = [len(fields(each, 1)[0]) for each in fields(pprof, 2)]
        pyroscope.check_profile(fields(pprof, 9)[0], types, depths, len(pprof) + len(series))
        assert strings[0] == "" and all(fields(each, 1)[0] for each in fields(pprof, 4) + fields(pprof, 5))
        assert uuid.UUID(fields(sample, 2)[0].decode()).version == 4
        kinds.add((labels["service_name"], labels["__name__"]))
        if (labels["service_name"], labels["__name__"]) == ("shop/checkout", "process_cpu"):
            assert (labels["namespace"], labels["label_app"]) == ("shop", "checkout")
            files.append(tmp_path / f"{len(files)}.pb.gz")
            files[-1].write_bytes(fields(sample, 1)[0])
    assert kinds == {
        (service, name) for service in ("shop/checkout", "paced") for name in ("process_cpu", "wall")
    }

    raw = subprocess.check_output([tools.program("pprof"), "-raw", *files], text=True)
    assert "PeriodType: cpu nanoseconds" in raw and "samples/count cpu/nanoseconds" in raw
    top = subprocess.check_output([tools.program("pprof"), "-top", *files], text=True)
    (spinner,) = (line for line in top.splitlines() if line.endswith(SPINNER))
    assert float(spinner.split()[4].rstrip("%")) > 70


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def test_otlp_profiles_follow_the_protocol(received, otlp_request):
    weights, resources, kinds, threads = {}, {}, set(), set()
    for request in received[1]:
        assert (request.path, request.headers["content-type"]) == (
            "/v1development/profiles",
            "application/x-protobuf",
        )
        assert request.headers["content-encoding"] == "gzip" and "authorization" not in request.headers
        message = otlp_request.FromString(gzip.decompress(request.body))
        size = len(message.SerializeToString())
        message.DiscardUnknownFields()
        assert (
            len(message.SerializeToString()) == size
        ), "a field has a number or type that OTLP does not know"

        tables = message.dictionary
        strings = tables.string_table
        assert len(tables.ListFields()) == 7
        for _, table in tables.ListFields():
            entries = [entry if table is strings else entry.SerializeToString() for entry in table]
            assert not entries[0] and len(set(entries)) == len(entries)

        def attributes(indexes):
            entries = (tables.attribute_table[index] for index in indexes)
            return {strings[entry.key_strindex]: plain(entry.value) for entry in entries}

        (group,) = message.resource_profiles
        resource = {pair.key: plain(pair.value) for pair in group.resource.attributes}
        resources[resource["service.name"]] = resource
        for profile in group.scope_profiles[0].profiles:
            kind = (strings[profile.period_type.type_strindex], strings[profile.period_type.unit_strindex])
            scale = profile.period if strings[profile.sample_type.unit_strindex] == "count" else 1
            kinds.add(kind)
            assert abs(profile.time_unix_nano / 1e9 - time.time()) < 3600
            for sample in profile.samples:
                assert len(sample.values) == 1, "Pyroscope refuses a list"
                threads.add(attributes(sample.attribute_indices).get("thread.name"))
                locations = [
                    tables.location_table[i] for i in tables.stack_table[sample.stack_index].location_indices
                ]
                names = [
                    strings[tables.function_table[at.lines[0].function_index].name_strindex]
                    for at in locations
                ]
                if "Workloads.Cpu.Burn" in names and SPINNER in names:
                    assert names.index("Workloads.Cpu.Burn") < names.index(SPINNER), "the leaf comes first"
                for name, location in dict(zip(names, locations)).items():
                    key = (kind[0], name, attributes(location.attribute_indices)["profile.frame.type"])
                    weights[key] = weights.get(key, 0) + sum(sample.values) * scale

    assert kinds == {("cpu", "nanoseconds"), ("wall", "nanoseconds")} and "spinner-0" in threads
    assert weights["cpu", SPINNER, "dotnet"] > 0.7e9 and weights["cpu", "{main}", "php"] > 0
    expected = {"k8s.namespace.name": "shop", "k8s.deployment.name": "checkout", "service.version": "1.4.2"}
    assert resources["shop/checkout"].items() >= expected.items()
    assert resources["paced"]["process.runtime.name"] == "php"


def test_pyroscope_would_take_the_otlp(received, otlp_request):
    requests = (otlp_request.FromString(gzip.decompress(request.body)) for request in received[1])
    series = [each for request in requests for each in pyroscope.series_of_otlp(request)]
    assert {labels["__name__"] for labels, _ in series} == {"process_cpu", "wall"}
    assert not any({"thread_id", "url_path"} & set(labels) for labels, _ in series)
    shop = [
        (labels["__name__"], value) for labels, value in series if labels["service_name"] == "shop/checkout"
    ]
    assert sum(value for name, value in shop if name == "process_cpu") > 0.7e9


@pytest.mark.full
def test_an_otlp_sample_has_its_route_and_a_link_to_its_trace(cleanup, otlp_request):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    machine, receiver = cleanup.enter_context(Machine()), cleanup.enter_context(Receiver(b""))
    service = machine.dotnet(app="service")
    machine.agent("--otlp", receiver.url, *QUICK).wait_for_state(service.pid, "profiling")

    def linked_routes():
        for _ in range(100):
            get(service, "/users/ann", {"traceparent": f"00-{trace}-00f067aa0ba902b7-00"})
        routes = set()
        for request in receiver.accepted:
            message = otlp_request.FromString(gzip.decompress(request.body))
            tables = message.dictionary
            for profile in message.resource_profiles[0].scope_profiles[0].profiles:
                for sample in profile.samples:
                    link = tables.link_table[sample.link_index]
                    if link.trace_id.hex() == trace and len(link.span_id) == 8:
                        entries = (tables.attribute_table[index] for index in sample.attribute_indices)
                        pairs = {
                            tables.string_table[each.key_strindex]: plain(each.value) for each in entries
                        }
                        routes.add(pairs.get("http.route"))
        return routes - {None}

    assert wait_until(linked_routes, "a sample with a link") == {"/users/{name}"}
