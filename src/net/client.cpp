#include "net/client.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "net/message_parser.h"
#include "net/proxy.h"
#include "net/stream.h"

namespace hotprobe::net {
namespace {

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](uint8_t c) { return c < ' ' || c == 0x7F; });
}

Result<> open_tunnel(Stream& stream, const Url& proxy, const HostPort& address, const WaitLimit& wait_limit) {
  const std::string login = proxy.user.empty() ? ""
                                               : fmt::format("Proxy-Authorization: Basic {}\r\n",
                                                             base64(proxy.user + ":" + proxy.password));
  HP_CHECK(stream.write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", address.text(), login),
                        wait_limit));
  const auto parser = MessageParser::create(MessageParser::Kind::response);
  for (std::string input, body; !parser->has_head();) {
    HP_TRY(const bool open, stream.read(input, wait_limit));
    if (!open) return fail_with_code(ECONNRESET, "it did not answer");
    HP_CHECK(parser->feed(input, body));
  }
  if (parser->head().status / 100 != 2) return fail("it answered {}", parser->head().status);
  return {};
}

}  // namespace

Client::Client() = default;
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Result<Client> Client::create(const Url& url, ClientOptions options) {
  Client client;
  if (url.tls) {
    HP_TRY(client.tls_, TlsContext::for_client(options.ca_file));
  }
  if (options.may_use_proxy) {
    HP_TRY(client.proxy_, proxy_for(url));
  }
  client.url_ = url;
  client.options_ = std::move(options);
  return client;
}

Result<std::string> Client::head_of(const ClientRequest& request) const {
  std::string target = url_.path + request.target;
  if (!target.starts_with('/')) target.insert(0, "/");
  if (has_control_character(target) || target.contains(' ')) return fail("the request's path is not encoded");

  Fields headers = request.headers;
  const auto add_default = [&](const std::string& name, const std::string& value) {
    if (!find_header(headers, name)) headers.emplace_back(name, value);
  };
  for (const auto& [name, value] : options_.headers) add_default(name, value);
  add_default("Host", url_.address.text());
  add_default("User-Agent", "hotprobe");
  if (!options_.bearer_token.empty()) add_default("Authorization", "Bearer " + options_.bearer_token);
  if (!url_.user.empty()) add_default("Authorization", "Basic " + base64(url_.user + ":" + url_.password));
  if (request.method != "GET" || !request.body.empty())
    add_default("Content-Length", std::to_string(request.body.size()));

  std::string head = fmt::format("{} {} HTTP/1.1\r\n", request.method, target);
  for (const auto& [name, value] : headers) {
    if (has_control_character(name) || has_control_character(value))
      return fail("the header {} has a control character", printable(name));
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

Result<std::unique_ptr<Stream>> Client::connect(const WaitLimit& wait_limit) const {
  Result<Fd> socket = connect_to(proxy_ ? proxy_->address : url_.address, wait_limit);
  if (!socket) return proxy_ ? wrap(socket.error(), "the proxy of HTTPS_PROXY") : Failure(socket.error());
  auto stream = std::make_unique<Stream>(std::move(*socket));
  if (const Result<> opened = proxy_ ? open_tunnel(*stream, *proxy_, url_.address, wait_limit) : Result<>();
      !opened)
    return wrap(opened.error(), "the proxy of HTTPS_PROXY");
  if (tls_) HP_CHECK(stream->connect_tls(*tls_, url_.address.host, wait_limit));
  return stream;
}

Result<Response> Client::exchange(std::string_view head, const ClientRequest& request, const BodySink& sink,
                                  Deadline deadline, bool& answered) {
  const WaitLimit wait_limit{deadline, options_.cancelled};
  // Only a connection that ends at the border of a message is put back.
  std::unique_ptr<Stream> stream = std::move(stream_);
  if (!stream) {
    HP_TRY(stream, connect(wait_limit));
  }
  // A server may refuse before it has read the body, so there can be an answer although sending failed.
  const bool sent = stream->write(head, wait_limit) && stream->write(request.body, wait_limit);

  auto parser = MessageParser::create(MessageParser::Kind::response);
  Response response;
  std::string input;
  while (!parser->is_done()) {
    const size_t before = input.size();
    HP_CHECK(parser->feed(input, response.body));
    response.status = parser->head().status;
    if (parser->has_head() && response.status < 200)
      parser = MessageParser::create(MessageParser::Kind::response);
    if (sink && response.ok() && !response.body.empty()) HP_CHECK(sink(std::exchange(response.body, {})));
    if (response.body.size() > options_.max_response_bytes)
      return fail("the answer is larger than {}", format_bytes(options_.max_response_bytes));
    if (parser->is_done() || input.size() < before) continue;
    HP_TRY(const bool open, stream->read(input, wait_limit));
    answered = answered || open;
    if (!open) HP_CHECK(parser->feed_end());
  }
  if (sent && parser->head().keep_alive && input.empty()) stream_ = std::move(stream);
  response.headers = std::move(parser->head().headers);
  return response;
}

Result<Response> Client::send(const ClientRequest& request) {
  return stream(request, nullptr);
}

Result<Response> Client::stream(const ClientRequest& request, const BodySink& sink) {
  HP_TRY(const std::string head, head_of(request));
  const Deadline deadline = Deadline::after(request.timeout_ns);
  // Input on an idle connection is its end, or a last word that answers nothing.
  if (stream_ && wait_readable(stream_->fd(), Deadline::after(0))) stream_.reset();
  const bool kept = stream_ != nullptr;
  bool answered = false;
  Result<Response> response = exchange(head, request, sink, deadline, answered);
  if (!response && kept && !answered && response.error().error_number == ECONNRESET)
    return exchange(head, request, sink, deadline, answered);
  return response;
}

}  // namespace hotprobe::net
