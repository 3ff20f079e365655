// The flags that name a server and a service, which upload, record, report, convert and diff share.
#pragma once

#include "cli/usage/command_line.h"
#include "server/client/uploader.h"

namespace hotprobe::cli {

struct ServerLink {
  std::string url;
  std::string service;
  std::vector<std::string> labels;
  std::string token_file;
  std::string ca_file;

  void add_to(Command& command, const std::string& server_help, const std::string& label_help);
  bool is_set() const { return !url.empty(); }
  // The other flags need --server.
  Result<> check() const;
  Result<server::Client> connect() const;
  Result<server::Uploader> uploader() const;
};

}  // namespace hotprobe::cli
