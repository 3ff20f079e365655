#include "cli/flags/server_link.h"

#include "profile/labels.h"

namespace hotprobe::cli {

void ServerLink::add_to(Command& command, const std::string& server_help, const std::string& label_help) {
  command.option("--server", "URL", url, server_help);
  command.option("--service", "NAME", service, "The service on that server");
  command.option("--label", "NAME=VALUE", labels, label_help);
  command.option("--token-file", "FILE", token_file, "The server's token; by default HOTPROBE_TOKEN");
  command.option("--ca-file", "FILE", ca_file, "Trust these certificates for https, instead of the system's");
}

Result<> ServerLink::check() const {
  if (is_set() || (service.empty() && labels.empty() && token_file.empty() && ca_file.empty())) return {};
  return fail_usage("--service, --label, --token-file and --ca-file go with --server URL");
}

Result<server::Client> ServerLink::connect() const {
  net::ClientOptions options{.ca_file = ca_file, .max_response_bytes = size_t{512} << 20};
  HP_TRY(options.bearer_token, server::load_token(token_file));
  return server::Client::create(url, std::move(options));
}

Result<server::Uploader> ServerLink::uploader() const {
  if (!is_set()) return fail_usage("name the server with --server URL");
  if (service.empty()) return fail_usage("name the service with --service NAME");
  HP_TRY(profile::Labels parsed, profile::parse_labels(labels));
  HP_TRY(server::Client client, connect());
  return server::Uploader(std::move(client), service, std::move(parsed));
}

}  // namespace hotprobe::cli
