// Diagnostic ports: Unix sockets that the user names.
#pragma once

#include <memory>

#include "dotnet/ipc/reverse_endpoint.h"

namespace hotprobe::dotnet::ipc {

struct PortAddress {
  std::string path;
  bool connect = false;  // we connect to it; otherwise we listen on it
};

// "PATH", "PATH,listen" or "PATH,connect".
Result<PortAddress> parse_port_address(std::string_view text);

Result<std::unique_ptr<ReverseEndpoint>> listen_on_port(const std::string& path);

}  // namespace hotprobe::dotnet::ipc
