#include "net/connection.h"

#include <poll.h>

#include "base/text.h"

namespace hotprobe::net {
namespace {

constexpr int64_t kSlowestBytesPerSecond = 64 << 10;
constexpr int64_t kLingerNs = 2 * kSecond;

Refusal body_too_large(size_t most) {
  return {413, fmt::format("the body is larger than the limit of {}", format_bytes(most)), "body-size"};
}

}  // namespace

void Connection::serve(bool surplus) {
  const ServerOptions& options = server_.options;
  const int64_t timeout_ns = surplus ? kLingerNs : options.client_timeout_ns;
  if (server_.tls &&
      !(await_input(timeout_ns) && stream_.accept_tls(*server_.tls, {Deadline::after(timeout_ns)})))
    return;
  if (surplus) {
    const std::string message =
        fmt::format("the limit of {} connections is reached", options.max_connections);
    if (send(refuse({429, message, "connections"}), true, false))
      stream_.close_gently(Deadline::after(kLingerNs));
    return;
  }
  if (!await_input(timeout_ns)) return;
  while (serve_request() && await_input(options.idle_timeout_ns)) continue;
}

bool Connection::await_input(int64_t timeout_ns) {
  if (!input_.empty() || stream_.has_buffered_input()) return true;
  input_.shrink_to_fit();
  pollfd entries[] = {{stream_.fd(), POLLIN, 0}, {server_.stop_event.get(), POLLIN, 0}};
  return poll(entries, 2, static_cast<int>(timeout_ns / kMillisecond)) > 0 && entries[0].revents != 0;
}

// Returns whether the connection stays open.
bool Connection::serve_request() {
  if (input_.empty() && !stream_.read(input_, {transfer_deadline(monotonic_ns(), 0)}).value_or(false))
    return false;
  const auto parser = MessageParser::create(MessageParser::Kind::request);
  std::optional<Response> response;
  {
    Request request;
    response = receive(*parser, request);
    if (!response) response = server_.options.handle(request);
  }
  release_body();
  const bool keep_alive =
      parser->is_done() && parser->head().keep_alive && response->status != 400 && !server_.stopping;
  if (!send(*response, parser->head().method != "HEAD", keep_alive)) return false;
  if (!keep_alive) stream_.close_gently(Deadline::after(kLingerNs));
  return keep_alive;
}

// Returns an answer if the request is not to be handled.
std::optional<Response> Connection::receive(MessageParser& parser, Request& request) {
  if (const auto refusal = receive_head(parser, request)) return refuse(*refusal);
  if (server_.options.screen) {
    if (auto response = server_.options.screen(request)) return response;
  }
  if (const auto refusal = receive_body(parser, request)) return refuse(*refusal);
  return std::nullopt;
}

std::optional<Refusal> Connection::receive_head(MessageParser& parser, Request& request) {
  const Deadline deadline = transfer_deadline(monotonic_ns(), 0);
  while (!parser.has_head()) {
    if (auto refusal = advance(parser, request.body, deadline)) return refusal;
  }
  MessageHead& head = parser.head();
  std::string_view target = head.target;
  request.method = head.method == "HEAD" ? "GET" : head.method;
  request.path = take_until(target, '?');
  request.headers = std::move(head.headers);
  Result<Fields> parameters = parse_query(target);
  if (!parameters) return Refusal{400, "the query is malformed: " + parameters.error().message};
  request.parameters = std::move(*parameters);
  return std::nullopt;
}

std::optional<Refusal> Connection::receive_body(MessageParser& parser, Request& request) {
  const ServerOptions& options = server_.options;
  if (parser.head().content_length.value_or(0) > options.max_body_bytes)
    return body_too_large(options.max_body_bytes);
  const int64_t start_ns = monotonic_ns();
  if (!parser.is_done() && to_lower(find_header(request.headers, "Expect").value_or("")) == "100-continue")
    std::ignore = stream_.write("HTTP/1.1 100 Continue\r\n\r\n", {transfer_deadline(start_ns, 0)});
  while (!parser.is_done()) {
    // A head start earns no long pause.
    const Deadline deadline = Deadline::after(
        std::min(options.client_timeout_ns, transfer_deadline(start_ns, body_bytes_).remaining_ns()));
    if (auto refusal = advance(parser, request.body, deadline)) return refusal;
    if (request.body.size() > options.max_body_bytes) return body_too_large(options.max_body_bytes);
    const size_t more = request.body.size() - std::exchange(body_bytes_, request.body.size());
    if (server_.buffered_bytes.fetch_add(more) + more > options.max_buffered_bytes) {
      return Refusal{429,
                     fmt::format("the bodies in progress have reached the limit of {}",
                                 format_bytes(options.max_buffered_bytes)),
                     "buffered-bytes"};
    }
  }
  return std::nullopt;
}

// Parses what has arrived, or else waits for more.
std::optional<Refusal> Connection::advance(MessageParser& parser, std::string& body, Deadline deadline) {
  const size_t before = input_.size();
  if (const Result<> fed = parser.feed(input_, body); !fed) {
    if (fed.error().error_number == E2BIG) return Refusal{431, fed.error().message, "header-size"};
    return Refusal{400, fed.error().message};
  }
  if (input_.size() < before) return std::nullopt;
  const Result<bool> open = stream_.read(input_, {deadline});
  if (open.value_or(false)) return std::nullopt;
  if (open || open.error().error_number != ETIMEDOUT) return Refusal{400, "the request is incomplete"};
  return Refusal{408,
                 fmt::format("the request came too slowly: the timeout is {}, and a second for each 64 KiB",
                             format_duration(server_.options.client_timeout_ns)),
                 "client-timeout"};
}

Response Connection::refuse(const Refusal& refusal) const {
  Response response =
      server_.options.refuse
          ? server_.options.refuse(refusal)
          : Response{refusal.status, {{"Content-Type", "text/plain"}}, refusal.message + "\n"};
  if (refusal.status == 429 && !response.retry_after_ns()) response.headers.emplace_back("Retry-After", "1");
  return response;
}

bool Connection::send(const Response& response, bool with_body, bool keep_alive) {
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: {}\r\n", response.status,
                  reason_phrase(response.status), response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    if (value.find_first_of("\r\n") == std::string::npos) head += fmt::format("{}: {}\r\n", name, value);
  }
  head += "\r\n";
  std::string_view body = with_body ? std::string_view(response.body) : "";
  // A short answer goes in one packet.
  if (body.size() < 4096) head += std::exchange(body, {});

  const int64_t start_ns = monotonic_ns();
  if (!stream_.write(head, {transfer_deadline(start_ns, 0)})) return false;
  for (size_t sent = 0; sent < body.size();) {
    const Result<size_t> size = stream_.write_some(body.substr(sent), {transfer_deadline(start_ns, sent)});
    if (!size) return false;
    sent += *size;
  }
  return true;
}

Deadline Connection::transfer_deadline(int64_t start_ns, size_t bytes) const {
  const int64_t earned_ns = static_cast<int64_t>(bytes) * (kSecond / kSlowestBytesPerSecond);
  return Deadline::after(start_ns + server_.options.client_timeout_ns + earned_ns - monotonic_ns());
}

}  // namespace hotprobe::net
