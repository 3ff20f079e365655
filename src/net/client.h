// An HTTP/1.1 client for one server. It keeps its connection open, and follows no redirect.
#pragma once

#include <functional>
#include <memory>

#include "base/clock.h"
#include "net/http.h"

namespace hotprobe::net {

class Stream;
class TlsContext;

struct ClientOptions {
  std::string ca_file;  // trusted instead of the system's certificates
  std::string bearer_token;
  Fields headers;                        // for every request
  size_t max_response_bytes = 64 << 20;  // of a body that is not streamed
  std::function<bool()> cancelled;       // asked ten times a second during a wait; gives ECANCELED
  bool may_use_proxy = false;            // that of the environment
};

struct ClientRequest {
  std::string method = "GET";
  std::string target;  // "/path?query", already encoded; it is appended to the URL's path
  Fields headers;      // an Authorization here replaces the client's
  std::string_view body;
  int64_t timeout_ns = 30 * kSecond;  // for the whole exchange; gives ETIMEDOUT
};

// Gets a body in pieces of any size, as they arrive. A failure ends the request and becomes its result.
using BodySink = std::function<Result<>(std::string_view piece)>;

// For one thread at a time. Any answer of the server is a Response, whatever its status.
class Client {
 public:
  // Connects to nothing yet. A user and password in the URL become basic authentication.
  static Result<Client> create(const Url& url, ClientOptions options = {});
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  const Url& url() const { return url_; }
  void set_bearer_token(std::string token) { options_.bearer_token = std::move(token); }

  // If a kept connection turns out to be closed before any answer, the request goes once more on a new one.
  Result<Response> send(const ClientRequest& request);

  // The body of a 2xx answer goes to the sink, without a limit. Any other body is in the Response.
  Result<Response> stream(const ClientRequest& request, const BodySink& sink);

 private:
  Client();
  Result<std::string> head_of(const ClientRequest& request) const;
  Result<std::unique_ptr<Stream>> connect(const WaitLimit& wait_limit) const;
  Result<Response> exchange(std::string_view head, const ClientRequest& request, const BodySink& sink,
                            Deadline deadline, bool& answered);

  Url url_;
  std::optional<Url> proxy_;
  ClientOptions options_;
  std::shared_ptr<TlsContext> tls_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace hotprobe::net
