#include "php/request.h"

#include <algorithm>

#include "base/text.h"
#include "php/long_lived.h"
#include "php/scoreboard.h"
#include "php/server_request.h"
#include "php/values.h"

namespace hotprobe::php {
namespace {

constexpr size_t kLongestMethod = 16;
constexpr size_t kLongestPath = 256;
constexpr size_t kLongestScript = 1024;
constexpr uint32_t kMaxVariables = 1024;

std::optional<std::string_view> server_variable(Snapshot& snapshot, const Layout& layout, uint64_t core,
                                                uint64_t hash) {
  const std::string_view value = snapshot.bytes(core + layout.core_server, kValueSize);
  if (value.empty() || Type(value[kValueType]) != Type::array) return std::nullopt;
  const std::string_view array = snapshot.bytes(field(value, 0), layout.array_count + sizeof(uint32_t));
  if (array.empty()) return std::nullopt;
  const uint64_t used = std::min(field<uint32_t>(array, layout.array_used), kMaxVariables);
  for (std::string_view rest = snapshot.bytes(field(array, layout.array_data), used * kBucketSize);
       !rest.empty(); rest.remove_prefix(kBucketSize)) {
    if (field(rest, kBucketHash) == hash && Type(rest[kValueType]) == Type::string)
      return snapshot.string(field(rest, 0), kLongestPath);
  }
  return std::nullopt;
}

std::string_view path_of(std::string_view uri) {
  uri = take_until(uri, '?');
  const size_t host = uri.starts_with('/') ? std::string_view::npos : uri.find("://");
  if (host == std::string_view::npos) return uri;
  const size_t path = uri.find('/', host + 3);
  return path == std::string_view::npos ? "/" : uri.substr(path);
}

}  // namespace

Endpoint endpoint_from(std::string_view method, std::string_view uri) {
  Endpoint endpoint{valid_utf8(method), valid_utf8(path_of(uri))};
  take_until(uri, '?');
  while (!uri.empty()) {
    std::string_view value = take_until(uri, '&');
    if (take_until(value, '=') == "action") endpoint.action = valid_utf8(value);
  }
  return endpoint;
}

Endpoint read_endpoint(Snapshot& snapshot, const Layout& layout, const Globals& globals) {
  const std::string_view request = snapshot.bytes(globals.sapi, layout.sapi_uri + sizeof(uint64_t));
  if (request.empty()) return {};
  const std::string_view method = snapshot.c_string(field(request, layout.sapi_method), kLongestMethod);
  if (method.empty()) return {};
  auto path = read_asked_uri(snapshot, globals, kLongestPath);
  if (!path) path = server_variable(snapshot, layout, globals.core, hash_of("REQUEST_URI"));
  if (!path) path = snapshot.c_string(field(request, layout.sapi_uri), kLongestPath);
  return endpoint_from(method, *path);
}

std::string read_script(Snapshot& snapshot, const Layout& layout, const Globals& globals) {
  const uint64_t path = snapshot.word(globals.sapi + layout.sapi_script).value_or(0);
  return valid_utf8(snapshot.c_string(path, kLongestScript));
}

std::optional<int64_t> read_request_start_ns(Snapshot& snapshot, const Layout& layout,
                                             const Globals& globals) {
  return time_in_bits(snapshot.word(globals.sapi + layout.sapi_request_time).value_or(0));
}

std::optional<int64_t> read_fpm_request_start_ns(Snapshot& snapshot, std::span<const target::Mapping> maps,
                                                 pid_t ns_pid) {
  const auto slot = find_fpm_slot(snapshot, maps, ns_pid);
  return slot ? slot->request_start_ns : std::nullopt;
}

}  // namespace hotprobe::php
