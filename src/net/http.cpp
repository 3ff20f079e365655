#include "net/http.h"

#include <strings.h>

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::net {
namespace {

namespace urls = boost::urls;

Result<HostPort> address_of(const urls::authority_view& authority, std::optional<uint16_t> default_port) {
  const std::string_view host = authority.encoded_host_address();
  const bool is_name =
      std::ranges::all_of(host, urls::unreserved_chars) && !authority.encoded_host().starts_with('[');
  if (!is_name && authority.host_type() != urls::host_type::ipv6)
    return fail("its host has a character that no host has");
  if (!authority.has_port() && !default_port) return fail("it has no port");
  const auto port = authority.has_port() ? parse_number<uint16_t>(authority.port()) : default_port;
  if (!port) return fail("its port is not a number from 0 to 65535");
  return HostPort{std::string(host), *port};
}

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

Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port) {
  const auto authority = urls::parse_authority(text);
  if (!authority || authority->has_userinfo()) return fail("its host or its port is malformed");
  return address_of(*authority, default_port);
}

std::string Url::text() const {
  return fmt::format("{}://{}{}", tls ? "https" : "http", address.text(), path);
}

Result<Url> parse_url(std::string_view text) {
  text = trim(text);
  const std::string scheme = to_lower(text.substr(0, text.find("://")));
  if (!text.contains("://") || (scheme != "http" && scheme != "https"))
    return fail("the URL must begin with http:// or https://");
  const auto parts = urls::parse_uri(text);
  if (!parts) return fail("the URL has a malformed host or port, or a character that needs percent-encoding");
  const bool tls = scheme == "https";
  const Result<HostPort> address = address_of(parts->authority(), tls ? 443 : 80);
  if (!address) return wrap(address.error(), "the URL is malformed");
  if (address->host.empty()) return fail("the URL has no host");
  Url url{tls,
          *address,
          parts->user(),
          parts->password(),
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
