// Who may do what.
#pragma once

#include "server/problem.h"
#include "server/store.h"

namespace hotprobe::server {

enum class Need : uint8_t { anyone, token, read, write };

struct Rights {
  bool read = false;
  bool write = false;
  bool operator==(const Rights&) const = default;
};

struct Token {
  std::string secret;
  Rights rights;
};

class Access {
 public:
  // Without tokens everyone may do everything. `loopback_only` then also refuses other host names, which is
  // how a web page would reach us through DNS rebinding.
  Access(const std::vector<Token>& tokens, bool loopback_only);

  bool is_open() const { return keys_.empty(); }
  Rights rights_of(const net::Request& request, int64_t now_s) const;
  Outcome<> check(const net::Request& request, Need need, int64_t now_s) const;

  struct Session {
    uint64_t id = 0;
    int64_t expiry_s = 0;
    Rights rights;
  };
  // That of its cookie, unless it has a bearer token. It may have been signed out of.
  std::optional<Session> session_of(const net::Request& request, int64_t now_s) const;

  // The Set-Cookie that stands for the request's bearer token, or without one, that signs out. It is signed
  // with the token, so every server that has the token takes it, and a new token ends it. All servers of a
  // host get the same cookie, so it keeps the sessions of the others.
  std::string cookie_for(const net::Request& request, int64_t now_s, bool secure) const;

 private:
  struct Key {
    Digest digest;
    Rights rights;
  };
  std::optional<Session> verify(std::string_view entry, int64_t now_s) const;

  std::vector<Key> keys_;
  bool loopback_only_;
};

}  // namespace hotprobe::server
