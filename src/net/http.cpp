#include "net/http.h"

#include <strings.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::net {
namespace {

bool is_unreserved(char c) {
  return std::isalnum(static_cast<uint8_t>(c)) != 0 || std::string_view("-._~").contains(c);
}

Result<std::string> decode_form_text(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced);
}

}  // namespace

std::optional<std::string_view> find_header(const Fields& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && strncasecmp(key.data(), name.data(), name.size()) == 0) return value;
  }
  return std::nullopt;
}

std::optional<int64_t> Response::retry_after_ns() const {
  const std::string text(trim(find_header(headers, "Retry-After").value_or("")));
  std::optional<int64_t> seconds = parse_number<int64_t>(text);
  if (tm date{}; !seconds && strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) != nullptr)
    seconds = timegm(&date) - time(nullptr);
  if (!seconds) return std::nullopt;
  return std::clamp<int64_t>(*seconds, 0, 86'400) * kSecond;
}

Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  std::string_view host = text.substr(0, text.find(':'));
  std::string_view rest = text.substr(host.size());
  if (text.starts_with('[')) {
    const size_t end = text.find(']');
    host = text.substr(1, end - 1);
    if (end == std::string_view::npos || !host.contains(':')) return fail("its IPv6 address is malformed");
    rest = text.substr(end + 1);
  }
  if (!std::ranges::all_of(host, [](char c) { return is_unreserved(c) || c == ':'; }))
    return fail("its host has a character that no host has");
  if (rest.empty() && default_port) return HostPort{std::string(host), *default_port};
  if (!rest.starts_with(':')) return fail("it has no port");
  const auto port = parse_number<uint16_t>(rest.substr(1));
  if (!port) return fail("its port is not a number from 0 to 65535");
  return HostPort{std::string(host), *port};
}

std::string Url::text() const {
  return fmt::format("{}://{}{}", tls ? "https" : "http", address.text(), path);
}

Result<Url> parse_url(std::string_view text) {
  text = trim(text);
  const std::string scheme = to_lower(text.substr(0, text.find("://")));
  if (!text.contains("://") || (scheme != "http" && scheme != "https"))
    return fail("the URL must begin with http:// or https://");
  if (std::ranges::any_of(text, [](uint8_t c) { return c <= ' ' || c >= 0x7F; }))
    return fail("the URL has a space or a character that needs percent-encoding");
  text.remove_prefix(scheme.size() + 3);
  text = text.substr(0, text.find('#'));

  Url url{.tls = scheme == "https"};
  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(authority.size());
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::string_view credentials = authority.substr(0, at);
    HP_TRY(url.user, percent_decode(take_until(credentials, ':')));
    HP_TRY(url.password, percent_decode(credentials));
    authority.remove_prefix(at + 1);
  }
  const Result<HostPort> address = parse_host_port(authority, url.tls ? 443 : 80);
  if (!address) return wrap(address.error(), "the URL is malformed");
  if (address->host.empty()) return fail("the URL has no host");
  url.address = *address;
  url.path = take_until(text, '?');
  while (url.path.ends_with('/')) url.path.pop_back();
  url.query = text;
  return url;
}

std::string percent_encode(std::string_view text) {
  std::string out;
  for (const char c : text)
    out += is_unreserved(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  return out;
}

Result<std::string> percent_decode(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      out += text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    const auto byte = parse_number<uint8_t>(digits, 16);
    if (!byte || digits.size() < 2) return fail("a percent sign is not followed by two hex digits");
    out += static_cast<char>(*byte);
    at += 2;
  }
  return out;
}

std::string encode_query(const Fields& parameters) {
  std::string out;
  for (const auto& [name, value] : parameters)
    out += fmt::format("{}{}={}", out.empty() ? "" : "&", percent_encode(name), percent_encode(value));
  return out;
}

Result<Fields> parse_query(std::string_view query) {
  Fields parameters;
  for (std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    HP_TRY(std::string name, decode_form_text(take_until(pair, '=')));
    HP_TRY(std::string value, decode_form_text(pair));
    parameters.emplace_back(std::move(name), std::move(value));
  }
  return parameters;
}

}  // namespace hotprobe::net
