# shellcheck shell=bash
# OpenTelemetry's own description of OTLP, and Google's decoder, to read what the agent sends. Sourced by setup.sh.

readonly OPENTELEMETRY_PROTO=1.45.1

otlp_for_tests() {
  debian_packages python3-protobuf
  can_have "the descriptors of OTLP" || return 0
  cached "opentelemetry-proto-$OPENTELEMETRY_PROTO" from_conda_forge "opentelemetry-proto=$OPENTELEMETRY_PROTO"
}
