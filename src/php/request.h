#pragma once

#include <string>

#include "php/detect.h"
#include "php/memory.h"

namespace hotprobe::php {

// Empty outside a web server.
struct Endpoint {
  std::string method;
  std::string path;    // without the query string, which may hold secrets
  std::string action;  // that parameter of the query. It only picks among known routes.
  bool operator==(const Endpoint&) const = default;
};

// A client may ask for "http://user:password@host/path?query".
Endpoint endpoint_from(std::string_view method, std::string_view uri);

Endpoint read_endpoint(Snapshot& snapshot, const Layout& layout, const Globals& globals);
std::string read_script(Snapshot& snapshot, const Layout& layout, const Globals& globals);
// In Unix time. PHP notes it only once a script has asked for it or for $_SERVER.
std::optional<int64_t> read_request_start_ns(Snapshot& snapshot, const Layout& layout,
                                             const Globals& globals);

// The same from FPM's scoreboard, which always has it.
std::optional<int64_t> read_fpm_request_start_ns(Snapshot& snapshot, std::span<const target::Mapping> maps,
                                                 pid_t ns_pid);

}  // namespace hotprobe::php
