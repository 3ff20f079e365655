#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "base/encoding.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/server_parts.h"
#include "files/runtime_tables.h"
#include "server/client/client.h"
#include "server/service.h"
#include "target/memory_guard.h"
#include "views/page.h"

namespace hotprobe::cli {
namespace {

using server::Limits;

struct ServerArguments {
  std::string listen = "127.0.0.1:7070";
  std::string data;
  std::string store;
  std::string token_file;
  std::string read_token_file;
  std::string write_token_file;
  std::string certificate;
  std::string key;
  std::string retention;
  std::string max_size;
  std::string max_body;
  std::string max_unpacked;
  std::string client_timeout;
  std::string query_timeout;
  std::string query_memory;
  int max_series = static_cast<int>(Limits().series);
  int max_connections = static_cast<int>(Limits().connections);
  int max_uploads = static_cast<int>(Limits().uploads);
  bool allow_unauthenticated = false;
  bool json = false;
};

// Both leave `value` as it is if the flag was not given.
Result<> read_size(std::string_view text, uint64_t& value) {
  if (text.empty()) return {};
  const auto bytes = parse_size(text);
  if (!bytes) return fail_usage("'{}' is not a size; write 500MB, 10GiB or bytes", text);
  value = *bytes;
  return {};
}

Result<> read_duration(std::string_view text, int64_t& value_ns) {
  if (text.empty()) return {};
  HP_TRY(value_ns, parse_duration(text));
  return {};
}

Result<Limits> limits_of(const ServerArguments& arguments, bool embedded) {
  Limits limits{.series = static_cast<size_t>(arguments.max_series),
                .connections = static_cast<size_t>(arguments.max_connections),
                .uploads = static_cast<size_t>(arguments.max_uploads)};
  if (!embedded) limits.store_bytes = 0;
  int64_t retention_ns = 0;
  HP_CHECK(read_duration(arguments.retention, retention_ns));
  limits.retention_s = (retention_ns + kSecond - 1) / kSecond;
  HP_CHECK(read_duration(arguments.client_timeout, limits.client_timeout_ns));
  HP_CHECK(read_duration(arguments.query_timeout, limits.query_timeout_ns));
  HP_CHECK(read_size(arguments.max_size, limits.store_bytes));
  HP_CHECK(read_size(arguments.max_body, limits.body_bytes));
  HP_CHECK(read_size(arguments.max_unpacked, limits.unpacked_bytes));
  HP_CHECK(read_size(arguments.query_memory, limits.query_bytes));
  if (limits.query_bytes < 1'000'000) return fail_usage("--query-memory must be at least 1MB");
  if (limits.store_bytes > 0 && limits.store_bytes < 100'000)
    return fail_usage("--max-size must be at least 100KB, or 0 for no limit");
  if (limits.body_bytes == 0 || limits.unpacked_bytes == 0 || limits.client_timeout_ns == 0 ||
      limits.query_timeout_ns == 0)
    return fail_usage("--max-body, --max-unpacked and the timeouts must be more than 0");
  if (limits.client_timeout_ns > 3600 * kSecond) return fail_usage("--client-timeout must be at most 1h");
  return limits;
}

Result<std::vector<server::Token>> tokens_of(const ServerArguments& arguments) {
  struct Source {
    const std::string& file;
    const char* variable;
    server::Rights rights;
  };
  std::vector<server::Token> tokens;
  for (const Source& source : {Source{arguments.token_file, "HOTPROBE_TOKEN", {true, true}},
                               Source{arguments.read_token_file, "HOTPROBE_READ_TOKEN", {.read = true}},
                               Source{arguments.write_token_file, "HOTPROBE_WRITE_TOKEN", {.write = true}}}) {
    const bool in_file = !source.file.empty();
    HP_TRY(const std::string text,
           in_file ? read_file(source.file, 64 << 10) : environment_variable(source.variable));
    HP_TRY(std::string secret, server::parse_token(text, in_file ? source.file : source.variable, in_file));
    if (!secret.empty()) tokens.push_back({std::move(secret), source.rights});
  }
  if (tokens.size() == 1 && tokens[0].rights != server::Rights{true, true})
    print_warning(fmt::format("there is no token for {}, so nobody may do it",
                              tokens[0].rights.read ? "writing" : "reading"));
  return tokens;
}

Result<net::ServerOptions> listener_of(const ServerArguments& arguments) {
  if (arguments.certificate.empty() != arguments.key.empty())
    return fail_usage("--tls-cert and --tls-key go together");
  const Result<HostPort> address = net::parse_host_port(arguments.listen);
  if (!address)
    return fail_usage("--listen '{}' is not HOST:PORT: {}", arguments.listen, address.error().message);
  net::ServerOptions options{.certificate_file = arguments.certificate, .key_file = arguments.key};
  HP_TRY(options.listen, resolve_listen_address(*address));
  return options;
}

std::string data_folder(const ServerArguments& arguments) {
  if (!arguments.data.empty()) return arguments.data;
  if (const std::string data = environment_variable("XDG_DATA_HOME"); data.starts_with('/'))
    return data + "/hotprobe/server";
  const std::string home = environment_variable("HOME");
  return home.empty() ? "hotprobe-data" : home + "/.local/share/hotprobe/server";
}

// Each connection has a thread and a descriptor.
void prepare_process(Limits& limits) {
  mallopt(M_ARENA_MAX, 4);
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  constexpr rlim_t kOtherDescriptors = 192;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= limits.connections + kOtherDescriptors)
    return;
  limits.connections = std::max(files.rlim_cur, kOtherDescriptors + 8) - kOtherDescriptors;
  print_warning(fmt::format("the limit on open files allows only {} connections", limits.connections));
}

// Before any thread starts, so that they come only to sigwait().
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // unless under nohup
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

Result<> serve(const ServerArguments& arguments) {
  target::lift_memory_guard();
  std::string store_name = arguments.store.empty() ? environment_variable("HOTPROBE_STORE") : arguments.store;
  if (store_name.empty()) store_name = "sqlite";
  const bool embedded = store_name == "sqlite";
  server::ApiOptions options{.assets = page_assets(),
                             .importers = files::importers(),
                             .frame_rules = files::frame_rules(),
                             .warn = print_warning};
  HP_TRY(options.limits, limits_of(arguments, embedded));
  HP_TRY(const net::ServerOptions listener, listener_of(arguments));
  HP_TRY(options.tokens, tokens_of(arguments));
  options.loopback_only = !arguments.allow_unauthenticated;
  if (!listener.listen.is_loopback() && options.tokens.empty()) {
    if (!arguments.allow_unauthenticated) {
      return Failure(Error{
          .message = fmt::format("refusing to listen on {} without a token: anyone could read and write",
                                 listener.listen.text()),
          .fix = "set HOTPROBE_TOKEN or use --token-file; or say --allow-unauthenticated",
          .kind = ErrorKind::usage});
    }
    print_warning("anyone who can reach this address can read and write");
  }
  prepare_process(options.limits);

  const sigset_t signals = block_stop_signals();
  const std::string folder = data_folder(arguments);
  HP_TRY(auto store, open_store(store_name, folder));
  HP_TRY(auto service, server::Service::start(std::move(store), std::move(options), listener));
  const std::string url = service->url().text();
  print_notice(fmt::format("Listening on {} with its data in {}; Ctrl-C stops it.", url,
                           embedded ? folder : "ClickHouse"));
  if (arguments.json) HP_CHECK(views::print_result(fmt::format("{{\"url\": {}}}\n", json_string(url))));
  std::fflush(stdout);

  int signal = 0;
  sigwait(&signals, &signal);
  print_notice("Stopping: the requests that have begun are answered first.");
  return {};
}

}  // namespace

void add_server_command(CommandLine& command_line) {
  Command& command = command_line.add("server", "Store recordings, and show them in a browser");
  const auto arguments = std::make_shared<ServerArguments>();
  command.option("--listen", "HOST:PORT", arguments->listen,
                 "Default 127.0.0.1:7070; :7070 is every address, and port 0 a free one");
  command.option("--data", "DIR", arguments->data, "For SQLite (default ~/.local/share/hotprobe/server)");
  command.option("--store", "STORE", arguments->store,
                 "sqlite (the default) or clickhouse://...; also HOTPROBE_STORE");
  command.option("--retention", "TIME", arguments->retention,
                 "Drop profiles older than this, such as 14d (default: never)");
  command.option(
      "--max-size", "SIZE", arguments->max_size,
      "Beyond it the largest services lose their oldest profiles; 0 for never (default 10GiB with SQLite)");
  command.option("--token-file", "FILE", arguments->token_file,
                 "The token for reading and writing; also HOTPROBE_TOKEN");
  command.option("--read-token-file", "FILE", arguments->read_token_file,
                 "A token that only reads; also HOTPROBE_READ_TOKEN");
  command.option("--write-token-file", "FILE", arguments->write_token_file,
                 "A token that only uploads; also HOTPROBE_WRITE_TOKEN");
  command.flag("--allow-unauthenticated", arguments->allow_unauthenticated,
               "Without a token, listen beyond loopback and take any Host");
  command.option("--tls-cert", "FILE", arguments->certificate,
                 "Serve HTTPS with this PEM certificate and its chain");
  command.option("--tls-key", "FILE", arguments->key, "Its key");
  command.option("--max-body", "SIZE", arguments->max_body, "Of an upload (default 16MiB)");
  command.option("--max-unpacked", "SIZE", arguments->max_unpacked,
                 "Of an upload, unpacked (default 128MiB)");
  command.option("--max-series", "N", arguments->max_series, 1, 10'000'000,
                 "Sets of labels of a service within an hour (default 200000)");
  command.option("--max-connections", "N", arguments->max_connections, 1, 30'000, "Default 4096");
  command.option("--max-uploads", "N", arguments->max_uploads, 1, 30'000, "In progress (default 1024)");
  command.option("--client-timeout", "TIME", arguments->client_timeout,
                 "For a client that stalls (default 10s)");
  command.option("--query-timeout", "TIME", arguments->query_timeout, "For a query (default 30s)");
  command.option("--query-memory", "SIZE", arguments->query_memory,
                 "For all queries together (default 512MiB)");
  command.flag("--json", arguments->json, "Print the URL as JSON once it listens");
  command.example(
      "  hotprobe server\n"
      "  hotprobe server --listen :7070 --token-file token --data /var/lib/hotprobe --retention 14d");
  command.run([arguments] { return serve(*arguments); });
}

}  // namespace hotprobe::cli
