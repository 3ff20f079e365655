#include "server/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/text.h"
#include "server/packing.h"

namespace hotprobe::server {
namespace {

constexpr std::string_view kCookieName = "hotprobe_session";
constexpr std::string_view kCookieRules = "Path=/; HttpOnly; SameSite=Strict";
constexpr int64_t kSessionS = 12 * 3600;

// Only digests and signatures are compared, so the length gives nothing away either.
bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string signed_expiry(const Digest& key, int64_t expiry_s) {
  const std::string text = std::to_string(expiry_s);
  std::array<uint8_t, 32> signature{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const uint8_t*>(text.data()), text.size(), signature.data(),
           nullptr) == nullptr) {
    throw std::bad_alloc();
  }
  return fmt::format("{}.{:02x}", text, fmt::join(signature, ""));
}

std::optional<Digest> bearer_digest(const net::Request& request) {
  std::string_view header = net::find_header(request.headers, "Authorization").value_or("");
  if (to_lower(take_word(header)) != "bearer") return std::nullopt;
  return digest_of({trim(header)});
}

bool is_same_origin(const net::Request& request) {
  const auto origin = net::find_header(request.headers, "Origin");
  if (!origin) return true;
  const Result<net::Url> url = net::parse_url(to_lower(*origin));
  if (!url) return false;
  const auto host = net::parse_host_port(to_lower(net::find_header(request.headers, "Host").value_or("")),
                                         url->tls ? 443 : 80);
  return host && *host == url->address;
}

void grant(Rights& rights, const Rights& more) {
  rights = {rights.read || more.read, rights.write || more.write};
}

}  // namespace

Access::Access(const std::vector<Token>& tokens, bool loopback_only) : loopback_only_(loopback_only) {
  keys_.reserve(tokens.size());
  for (const Token& token : tokens) keys_.push_back({digest_of({token.secret}), token.rights});
}

Rights Access::rights_of_cookie(std::string_view value, int64_t now_s) const {
  Rights rights;
  const auto expiry_s = parse_number<int64_t>(value.substr(0, value.find('.')));
  if (!expiry_s || *expiry_s <= now_s) return rights;
  for (const Key& key : keys_) {
    if (equal_in_constant_time(value, signed_expiry(key.digest, *expiry_s))) grant(rights, key.rights);
  }
  return rights;
}

Rights Access::rights_of(const net::Request& request, int64_t now_s) const {
  if (is_open()) return {true, true};
  Rights rights;
  if (const auto bearer = bearer_digest(request)) {
    for (const Key& key : keys_) {
      if (equal_in_constant_time(bytes_of(*bearer), bytes_of(key.digest))) grant(rights, key.rights);
    }
  } else if (is_same_origin(request)) {
    for (std::string_view cookie : split(net::find_header(request.headers, "Cookie").value_or(""), ';')) {
      if (trim(take_until(cookie, '=')) == kCookieName) grant(rights, rights_of_cookie(cookie, now_s));
    }
  }
  return rights;
}

Outcome<> Access::check(const net::Request& request, Need need, int64_t now_s) const {
  if (is_open()) {
    const auto host =
        net::parse_host_port(net::find_header(request.headers, "Host").value_or("localhost"), 80);
    if (loopback_only_ && !(host && host->is_loopback()))
      return reject(403, "without a token, the Host must be localhost or a loopback address");
    if (!is_same_origin(request)) return reject(403, "without a token, the Origin must be this server");
    return {};
  }
  if (need == Need::anyone) return {};
  const Rights rights = rights_of(request, now_s);
  if (rights == Rights{} || (need == Need::token && !bearer_digest(request)))
    return reject(401, "the token is missing or wrong");
  if (need == Need::read && !rights.read) return reject(403, "this token may write but not read");
  if (need == Need::write && !rights.write) return reject(403, "this token may read but not write");
  return {};
}

std::string Access::cookie_for(const net::Request& request, int64_t now_s, bool secure) const {
  const auto bearer = bearer_digest(request);
  if (!bearer) return cleared_cookie();
  return fmt::format("{}={}; Max-Age={}; {}{}", kCookieName, signed_expiry(*bearer, now_s + kSessionS),
                     kSessionS, kCookieRules, secure ? "; Secure" : "");
}

std::string Access::cleared_cookie() {
  return fmt::format("{}=; Max-Age=0; {}", kCookieName, kCookieRules);
}

}  // namespace hotprobe::server
