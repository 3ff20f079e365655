// A connection, plain or under TLS.
#pragma once

#include <memory>

#include "net/http.h"

struct ssl_ctx_st;
struct ssl_st;

namespace hotprobe::net {

class TlsContext {
 public:
  // Without a file it trusts the system's certificates.
  static Result<std::shared_ptr<TlsContext>> for_client(const std::string& ca_file);
  static Result<std::shared_ptr<TlsContext>> for_server(const std::string& certificate_file,
                                                        const std::string& key_file);
  TlsContext();
  ssl_ctx_st* get() const { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

class Stream {
 public:
  explicit Stream(Fd socket);
  int fd() const { return socket_.get(); }

  // The server's certificate must be for `host`.
  Result<> connect_tls(const TlsContext& context, const std::string& host, const WaitLimit& wait_limit);
  Result<> accept_tls(const TlsContext& context, const WaitLimit& wait_limit);

  // Appends what has arrived, at least a byte. False if the peer has closed.
  Result<bool> read(std::string& out, const WaitLimit& wait_limit);
  // Returns how many bytes it took, at least one.
  Result<size_t> write_some(std::string_view bytes, const WaitLimit& wait_limit);
  Result<> write(std::string_view bytes, const WaitLimit& wait_limit);

  // Bytes that poll() cannot see.
  bool has_buffered_input() const;

  // Closing with unread input resets the connection, and the peer might then lose our last words. So this
  // drops its input until it closes too.
  void close_gently(Deadline deadline);

 private:
  Result<int> drive_tls(const std::function<int()>& operation, const WaitLimit& wait_limit);

  Fd socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

}  // namespace hotprobe::net
