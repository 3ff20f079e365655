// The server's side of one connection.
#pragma once

#include <atomic>

#include "net/message_parser.h"
#include "net/server.h"
#include "net/stream.h"

namespace hotprobe::net {

// What the connections of a server share.
struct ServerState {
  ServerOptions options;
  std::shared_ptr<TlsContext> tls;
  Fd stop_event;  // becomes readable, and stays so
  std::atomic<bool> stopping = false;
  std::atomic<size_t> buffered_bytes = 0;
};

class Connection {
 public:
  Connection(ServerState& server, Fd socket) : server_(server), stream_(std::move(socket)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { release_body(); }

  // One that is `surplus` gets only a refusal.
  void serve(bool surplus);

 private:
  bool await_input(int64_t timeout_ns);
  bool serve_request();
  std::optional<Response> receive(MessageParser& parser, Request& request);
  std::optional<Refusal> receive_head(MessageParser& parser, Request& request);
  std::optional<Refusal> receive_body(MessageParser& parser, Request& request);
  std::optional<Refusal> advance(MessageParser& parser, std::string& body, Deadline deadline);
  Response refuse(const Refusal& refusal) const;
  bool send(const Response& response, bool with_body, bool keep_alive);
  Deadline transfer_deadline(int64_t start_ns, size_t bytes) const;
  void release_body() { server_.buffered_bytes -= std::exchange(body_bytes_, 0); }

  ServerState& server_;
  Stream stream_;
  std::string input_;
  size_t body_bytes_ = 0;  // its share of buffered_bytes
};

}  // namespace hotprobe::net
