// An HTTP/1.1 server with a thread for each connection. Every wait for a client has a deadline.
#pragma once

#include <functional>
#include <memory>

#include "base/clock.h"
#include "net/http.h"

namespace hotprobe::net {

struct Request {
  std::string method;  // a HEAD arrives as GET, and its answer's body is not sent
  std::string path;    // as it was sent
  Fields parameters;   // decoded
  Fields headers;
  std::string body;
};

// Why the server itself turns a request away.
struct Refusal {
  int status = 400;
  std::string message;
  std::string limit;  // the name of the limit that was passed, if any
};

struct ServerOptions {
  HostPort listen;  // port 0 picks a free one; an empty host is every address
  std::string certificate_file;
  std::string key_file;

  size_t max_connections = 64;
  size_t max_body_bytes = 64 << 10;
  size_t max_buffered_bytes = 64 << 20;  // the bodies of all connections together
  int64_t idle_timeout_ns = 60 * kSecond;
  // For the TLS handshake, and for a request's head. A body or an answer gets this much, and a second more
  // for each 64 KiB that has passed.
  int64_t client_timeout_ns = 10 * kSecond;

  // All three are called from many threads at once.
  std::function<Response(Request& request)> handle;
  // Optional. Sees a request before its body is read, and may answer it instead of `handle`.
  std::function<std::optional<Response>(const Request& head)> screen;
  // Optional. By default a refusal is plain text.
  std::function<Response(const Refusal& refusal)> refuse;
};

class Server {
 public:
  // Serves until it is destroyed. Its threads block all signals.
  static Result<std::unique_ptr<Server>> start(ServerOptions options);
  // Stops listening, closes idle connections, and waits for the requests that have begun.
  virtual ~Server() = default;

  virtual HostPort address() const = 0;  // numeric, with the real port
  virtual size_t connections() const = 0;
};

}  // namespace hotprobe::net
