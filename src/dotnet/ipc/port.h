// Diagnostic ports: Unix sockets that the user names.
#pragma once

#include <sys/types.h>

#include <memory>

#include "dotnet/ipc/reverse_endpoint.h"

namespace hotprobe::dotnet::ipc {

struct PortAddress {
  std::string path;
  bool connect = false;  // we connect to it; otherwise we listen on it
};

// "PATH", "PATH,listen" or "PATH,connect".
Result<PortAddress> parse_port_address(std::string_view text);

Result<Fd> connect_to_port(const std::string& path, Deadline deadline);

// A port that we listen on. Its file goes with it.
class ListeningPort : public ReverseEndpoint {
 public:
  // Replaces a socket that nobody serves, and no other file.
  static Result<std::unique_ptr<ListeningPort>> open(const std::string& path);
  ListeningPort(const std::string& path, Fd listener);
  ~ListeningPort() override;

 private:
  std::string path_;
  ino_t inode_;  // a successor may have taken the path
};

}  // namespace hotprobe::dotnet::ipc
