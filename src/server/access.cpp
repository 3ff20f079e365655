#include "server/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <random>

#include "base/text.h"
#include "server/packing.h"

namespace hotprobe::server {
namespace {

constexpr std::string_view kCookieName = "hotprobe_session";
constexpr std::string_view kCookieRules = "Path=/; HttpOnly; SameSite=Strict";
constexpr int64_t kSessionS = 12 * 3600;
constexpr size_t kMaxSessionsInCookie = 8;

// Only digests and signatures are compared, so the length gives nothing away either.
bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string signed_session(const Digest& key, int64_t expiry_s, uint64_t id) {
  const std::string text = fmt::format("{}.{}", expiry_s, id);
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

std::vector<std::string_view> entries_of_cookie(const net::Request& request) {
  for (std::string_view cookie : split(net::find_header(request.headers, "Cookie").value_or(""), ';')) {
    if (trim(take_until(cookie, '=')) != kCookieName) continue;
    std::vector<std::string_view> entries = split(cookie, '~');
    entries.resize(std::min(entries.size(), kMaxSessionsInCookie));
    return entries;
  }
  return {};
}

void grant(Rights& rights, const Rights& more) {
  rights = {rights.read || more.read, rights.write || more.write};
}

}  // namespace

Access::Access(const std::vector<Token>& tokens, bool loopback_only) : loopback_only_(loopback_only) {
  keys_.reserve(tokens.size());
  for (const Token& token : tokens) keys_.push_back({digest_of({token.secret}), token.rights});
}

std::optional<Access::Session> Access::verify(std::string_view entry, int64_t now_s) const {
  std::string_view rest = entry;
  const auto expiry_s = parse_number<int64_t>(take_until(rest, '.'));
  const auto id = parse_number<uint64_t>(take_until(rest, '.'));
  if (!expiry_s || !id || *expiry_s <= now_s) return std::nullopt;
  Session session{*id, *expiry_s};
  for (const Key& key : keys_) {
    if (equal_in_constant_time(entry, signed_session(key.digest, *expiry_s, *id)))
      grant(session.rights, key.rights);
  }
  return session.rights != Rights{} ? std::optional(session) : std::nullopt;
}

std::optional<Access::Session> Access::session_of(const net::Request& request, int64_t now_s) const {
  if (bearer_digest(request) || !is_same_origin(request)) return std::nullopt;
  for (const std::string_view entry : entries_of_cookie(request)) {
    if (const auto session = verify(entry, now_s)) return session;
  }
  return std::nullopt;
}

Rights Access::rights_of(const net::Request& request, int64_t now_s) const {
  if (is_open()) return {true, true};
  Rights rights;
  if (const auto bearer = bearer_digest(request)) {
    for (const Key& key : keys_) {
      if (equal_in_constant_time(bytes_of(*bearer), bytes_of(key.digest))) grant(rights, key.rights);
    }
  } else if (const auto session = session_of(request, now_s)) {
    rights = session->rights;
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
  std::vector<std::string> entries;
  if (const auto bearer = bearer_digest(request)) {
    std::random_device random;
    entries.push_back(
        signed_session(*bearer, now_s + kSessionS, std::uniform_int_distribution<uint64_t>()(random)));
  }
  for (const std::string_view entry : entries_of_cookie(request)) {
    const bool lasts = parse_number<int64_t>(entry.substr(0, entry.find('.'))) > now_s;
    if (lasts && entry.find_first_not_of("0123456789abcdef.") == npos && !verify(entry, now_s))
      entries.emplace_back(entry);
  }
  return fmt::format("{}={}; Max-Age={}; {}{}", kCookieName, fmt::join(entries, "~"),
                     entries.empty() ? 0 : kSessionS, kCookieRules, secure ? "; Secure" : "");
}

}  // namespace hotprobe::server
