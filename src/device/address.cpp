#include "device/address.h"

#include <algorithm>
#include <cctype>

#include "base/tcp.h"
#include "base/text.h"

namespace hotprobe::device {
namespace {

constexpr size_t kLongestHost = 253;

bool remove_scheme(std::string_view& text, std::string_view scheme) {
  if (to_lower(text.substr(0, scheme.size())) != scheme) return false;
  text.remove_prefix(scheme.size());
  return true;
}

bool is_host(std::string_view host, std::string_view punctuation) {
  return !host.empty() && host.size() <= kLongestHost && std::ranges::all_of(host, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.contains(static_cast<char>(c));
  });
}

}  // namespace

std::string TcpAddress::text() const {
  return HostPort{host, port}.text();
}

Result<TcpAddress> parse_tcp_address(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail_usage("'{}' is not an address such as 127.0.0.1:9000: {}", text.substr(0, 300), why);
  };
  std::string_view rest = trim(text);
  remove_scheme(rest, "tcp://");
  if (rest.contains(','))
    return refuse("tags such as suspend belong in the app's DOTNET_DiagnosticPorts, not here");

  const size_t colon = rest.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = parse_number<uint16_t>(has_host ? rest.substr(colon + 1) : rest);
  if (!port) return refuse("it must end in a port from 0 to 65535");

  std::string_view host = has_host ? rest.substr(0, colon) : "";
  if (host.empty()) return TcpAddress{.port = *port};
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!is_host(host, ":.%") || !host.contains(':')) return refuse("the brackets hold no IPv6 address");
  } else if (host.contains(':')) {
    return refuse("an IPv6 address needs brackets, as in [::1]:9000");
  } else if (host != "*" && !is_host(host, ".-_")) {
    return refuse("the host is neither a name nor an IP address");
  }
  return TcpAddress{std::string(host), *port};
}

Result<WebSocketAddress> parse_websocket_address(std::string_view text) {
  std::string_view rest = trim(text);
  if (remove_scheme(rest, "wss://") || remove_scheme(rest, "https://"))
    return fail_usage("the router has no TLS; use ws://, which browsers allow for loopback from any page");
  if (!remove_scheme(rest, "ws://") && !remove_scheme(rest, "http://") && rest.contains("://"))
    return fail_usage("'{}' is not a URL such as ws://127.0.0.1:8088/diagnostics", text.substr(0, 300));
  WebSocketAddress address;
  HP_TRY(address.tcp, parse_tcp_address(take_until(rest, '/')));
  if (!std::ranges::all_of(rest, [](char c) { return c > ' ' && c < 0x7F && c != '?' && c != '#'; }))
    return fail_usage("the path of '{}' may hold no space, query or fragment", text.substr(0, 300));
  address.path += rest;
  return address;
}

}  // namespace hotprobe::device
