#include "net/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"

namespace hotprobe::net {
namespace {

std::string_view either_variable(const char* upper, const char* lower) {
  for (const char* name : {upper, lower}) {
    if (const char* value = getenv(name); value != nullptr && !trim(value).empty()) return trim(value);
  }
  return "";
}

bool lies_in_network(const std::string& host, std::string_view network) {
  const std::string start(take_until(network, '/'));
  const int family = start.contains(':') ? AF_INET6 : AF_INET;
  const auto bits = parse_number<size_t>(network);
  std::array<uint8_t, 16> one{}, other{};
  if (!bits || *bits > 8 * one.size() || inet_pton(family, start.c_str(), one.data()) != 1 ||
      inet_pton(family, host.c_str(), other.data()) != 1)
    return false;
  for (size_t bit = 0; bit < *bits; ++bit) {
    if (((one[bit / 8] ^ other[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace

bool is_exempt_from_proxy(std::string_view list, const HostPort& address) {
  const std::string host = to_lower(address.host);
  std::string entries = to_lower(list);
  std::ranges::replace(entries, ',', ' ');
  for (std::string_view rest = trim(entries); !rest.empty(); rest = trim(rest)) {
    std::string_view entry = take_word(rest);
    if (entry == "*" || entry == host || lies_in_network(host, entry)) return true;
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    const Result<HostPort> named = parse_host_port(entry, address.port);
    if (named && !named->host.empty() && named->port == address.port &&
        (host == named->host || host.ends_with('.' + named->host)))
      return true;
  }
  return false;
}

Result<std::optional<Url>> proxy_for(const Url& url) {
  const std::string_view given = either_variable("HTTPS_PROXY", "https_proxy");
  if (given.empty() || !url.tls || url.address.is_loopback() ||
      is_exempt_from_proxy(either_variable("NO_PROXY", "no_proxy"), url.address))
    return std::nullopt;
  const Result<Url> proxy =
      parse_url(given.contains("://") ? std::string(given) : "http://" + std::string(given));
  // The value may hold a password.
  if (!proxy || proxy->tls) return fail("HTTPS_PROXY must have the form http://[USER:PASSWORD@]HOST:PORT");
  return *proxy;
}

}  // namespace hotprobe::net
