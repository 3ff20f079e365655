// What the HTTP client and server share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/tcp.h"

namespace hotprobe::net {

// Headers or query parameters, in order. A name may repeat.
using Fields = std::vector<std::pair<std::string, std::string>>;

// The first header of that name, in any case.
std::optional<std::string_view> find_header(const Fields& headers, std::string_view name);

struct Response {
  int status = 200;
  Fields headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
  // From Retry-After, which holds seconds or a date. At most a day.
  std::optional<int64_t> retry_after_ns() const;
};

// "host:80", "[::1]:80", ":80", and "host" if there is a default port.
Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);

struct Url {
  bool tls = false;
  HostPort address;
  std::string user;  // this and the password are decoded
  std::string password;
  std::string path;   // as it was written, but without a slash at its end
  std::string query;  // without the question mark

  // Without user, password and query, so it can be shown.
  std::string text() const;
};

// http:// or https://. An error never repeats the text, which may hold a password.
Result<Url> parse_url(std::string_view text);

// Leaves only letters, digits and -._~ as they are.
std::string percent_encode(std::string_view text);
Result<std::string> percent_decode(std::string_view text);

// "a=1&b=x%20y". In parsing, a plus is a space.
std::string encode_query(const Fields& parameters);
Result<Fields> parse_query(std::string_view query);

}  // namespace hotprobe::net
