#include "net/http.h"

#include <strings.h>

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::net {
namespace {

namespace urls = boost::urls;

Result<std::string> decode_escapes(std::string_view text, urls::encoding_opts options) {
  const auto escaped = urls::make_pct_string_view(text);
  if (!escaped) return fail("a percent sign is not followed by two hex digits");
  return escaped->decode(options);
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

// Boost.URL 1.81 refuses a name that begins like an address, such as 10.0.0.1.nip.io.
Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  const size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (is_ipv6) host = host.substr(1, host.size() - 2);
  if (is_ipv6 ? !urls::parse_ipv6_address(host) : !std::ranges::all_of(host, urls::unreserved_chars))
    return fail("its host has a character that no host has");
  if (colon == std::string_view::npos && !default_port) return fail("it has no port");
  const auto port =
      colon == std::string_view::npos ? default_port : parse_number<uint16_t>(text.substr(colon + 1));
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
  text.remove_prefix(scheme.size() + 3);
  const std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  const std::string without_authority = fmt::format("http://host{}", text.substr(authority.size()));
  const auto parts = urls::parse_uri(without_authority);
  if (!parts) return fail("the URL has a space or a character that needs percent-encoding");

  const size_t host_start = authority.rfind('@') + 1;
  const Result<HostPort> address =
      parse_host_port(authority.substr(host_start), scheme == "https" ? 443 : 80);
  if (!address) return wrap(address.error(), "the URL is malformed");
  if (address->host.empty()) return fail("the URL has no host");
  std::string_view credentials = authority.substr(0, host_start > 0 ? host_start - 1 : 0);
  HP_TRY(const std::string user, percent_decode(take_until(credentials, ':')));
  HP_TRY(const std::string password, percent_decode(credentials));
  Url url{scheme == "https",
          *address,
          user,
          password,
          std::string(parts->encoded_path()),
          std::string(parts->encoded_query())};
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

std::string percent_encode(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

Result<std::string> percent_decode(std::string_view text) {
  return decode_escapes(text, {});
}

std::string encode_query(const Fields& parameters) {
  std::string out;
  for (const auto& [name, value] : parameters)
    out += fmt::format("{}{}={}", out.empty() ? "" : "&", percent_encode(name), percent_encode(value));
  return out;
}

// urls::parse_query refuses characters that browsers and curl send as they are, such as { and |.
Result<Fields> parse_query(std::string_view query) {
  const urls::encoding_opts form(/*space_as_plus_=*/true);
  Fields parameters;
  for (std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    HP_TRY(std::string name, decode_escapes(take_until(pair, '='), form));
    HP_TRY(std::string value, decode_escapes(pair, form));
    parameters.emplace_back(std::move(name), std::move(value));
  }
  return parameters;
}

}  // namespace hotprobe::net
