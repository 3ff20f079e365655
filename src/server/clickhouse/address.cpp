#include "server/clickhouse/address.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr std::string_view kPlainScheme = "clickhouse://";
constexpr std::string_view kTlsScheme = "clickhouses://";
constexpr uint16_t kPlainPort = 8123;
constexpr uint16_t kTlsPort = 8443;
constexpr size_t kMaxNameBytes = 64;
constexpr int64_t kMaxBatchWaitNs = 10 * kSecond;

bool is_name(std::string_view text, std::string_view punctuation) {
  return !text.empty() && text.size() <= kMaxNameBytes && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.contains(c);
  });
}

Result<> set_option(Address& address, const std::string& name, const std::string& value) {
  if (name == "cluster") {
    if (!is_name(value, "_-.")) return fail("the cluster's name must be 1 to 64 letters, digits, _, - or .");
    address.cluster = value;
  } else if (name == "quorum") {
    address.quorum = parse_number<uint32_t>(value).value_or(0);
    if (address.quorum == 0) return fail("quorum must be a number of replicas");
  } else if (name == "batch") {
    const Result<int64_t> wait = parse_duration(value);
    if (!wait || *wait > kMaxBatchWaitNs) return fail("batch must be a duration of at most 10s");
    address.batch_wait_ns = *wait;
  } else if (name == "ca_file") {
    address.ca_file = value;
  } else {
    return fail("the options are cluster, quorum, batch and ca_file");
  }
  return {};
}

Result<std::vector<net::Url>> parse_nodes(std::string_view authority, bool tls) {
  net::Url url{.tls = tls};
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::string_view account = authority.substr(0, at);
    authority.remove_prefix(at + 1);
    const Result<std::string> user = net::percent_decode(take_until(account, ':'));
    const Result<std::string> password = net::percent_decode(account);
    if (!user || !password) return fail("a % in the user or password must be written %25");
    url.user = user->empty() ? "default" : *user;
    url.password = *password;
  }
  std::vector<net::Url> nodes;
  for (const std::string_view node : split(authority, ',')) {
    const Result<HostPort> host = net::parse_host_port(node, tls ? kTlsPort : kPlainPort);
    if (!host || host->host.empty() || host->port == 0)
      return fail(
          "each node must be HOST or HOST:PORT, and a / or ? in a password must be written %2F or %3F");
    url.address = *host;
    nodes.push_back(url);
  }
  return nodes;
}

Result<Address> parse(std::string_view text) {
  if (!is_address(text)) return fail("it must start with {} or {}", kPlainScheme, kTlsScheme);
  const bool tls = to_lower(text).starts_with(kTlsScheme);
  text.remove_prefix((tls ? kTlsScheme : kPlainScheme).size());
  std::string_view path = take_until(text, '?');
  Address address;
  HP_TRY(address.nodes, parse_nodes(take_until(path, '/'), tls));
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.empty()) address.database = path;
  if (!is_name(address.database, "_"))
    return fail("the database's name must be 1 to 64 letters, digits or _");
  const Result<net::Fields> options = net::parse_query(text);
  if (!options) return fail("a % in an option must be written %25");
  for (const auto& [name, value] : *options) HP_CHECK(set_option(address, name, value));
  if (address.cluster.empty() && (address.nodes.size() > 1 || address.quorum > 1))
    return fail("several nodes, or a quorum, need ?cluster=NAME");
  return address;
}

}  // namespace

bool is_address(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  return lower.starts_with(kPlainScheme) || lower.starts_with(kTlsScheme);
}

Result<Address> parse_address(std::string_view text) {
  Result<Address> address = parse(trim(text));
  if (!address) return fail_usage("the ClickHouse address is wrong: {}", address.error().message);
  return address;
}

}  // namespace hotprobe::server::clickhouse
