#include "net/message_parser.h"

// Beast 1.81 asserts, wrongly, that an empty chunked body arrives in one piece. No peer may end the program.
#define BOOST_DISABLE_ASSERTS

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace hotprobe::net {
namespace {

namespace http = boost::beast::http;
using Text = boost::beast::string_view;
using Code = boost::beast::error_code;

template <bool kIsRequest>
class BeastParser final : public MessageParser, private http::basic_parser<kIsRequest> {
  using Beast = http::basic_parser<kIsRequest>;

 public:
  BeastParser() {
    Beast::header_limit(kMaxHeadBytes);
    Beast::body_limit(UINT64_MAX);
  }

  Result<> feed(std::string& input, std::string& body) override {
    body_ = &body;
    const bool had_head = has_head();
    size_t used = 0;
    Code code;
    while (!code && used < input.size() && !is_done() && has_head() == had_head)
      used += Beast::put(boost::asio::const_buffer(input.data() + used, input.size() - used), code);
    input.erase(0, used);
    // Beast puts no limit on the head of a chunk, nor on trailers.
    if (code == http::error::header_limit || (code == http::error::need_more && input.size() > kMaxHeadBytes))
      return Failure(Error{.message = "the headers are larger than 64 KiB", .error_number = E2BIG});
    if (code && code != http::error::need_more) return fail("malformed HTTP: {}", code.message());
    return has_head() && !had_head ? finish_head() : Result<>();
  }

  Result<> feed_end() override {
    Code code;
    if (has_head()) Beast::put_eof(code);
    if (!has_head() || code) return fail_with_code(ECONNRESET, "the answer is incomplete");
    return {};
  }

  bool has_head() const override { return has_head_; }
  bool is_done() const override { return Beast::is_done(); }
  MessageHead& head() override { return head_; }

 private:
  // Where a proxy and we could disagree about the end of a message, another could be smuggled in.
  Result<> finish_head() {
    if (const auto length = Beast::content_length()) head_.content_length = *length;
    head_.keep_alive = Beast::keep_alive();
    const auto encoding = find_header(head_.headers, "Transfer-Encoding");
    if (!encoding) return {};
    if (find_header(head_.headers, "Content-Length"))
      return fail("malformed HTTP: both Transfer-Encoding and Content-Length");
    if (to_lower(*encoding) != "chunked")
      return fail("malformed HTTP: the only Transfer-Encoding is chunked");
    return {};
  }

  void on_request_impl(http::verb, Text method, Text target, int, Code&) override {
    head_.method = method;
    head_.target = target;
  }
  void on_response_impl(int status, Text, int, Code&) override { head_.status = status; }
  void on_field_impl(http::field, Text name, Text value, Code&) override {
    if (!has_head_) head_.headers.emplace_back(name, value);
  }
  void on_header_impl(Code&) override { has_head_ = true; }
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  size_t on_body_impl(Text piece, Code&) override {
    body_->append(piece.data(), piece.size());
    return piece.size();
  }
  void on_chunk_header_impl(uint64_t, Text, Code&) override {}
  size_t on_chunk_body_impl(uint64_t, Text piece, Code& code) override { return on_body_impl(piece, code); }
  void on_finish_impl(Code&) override {}

  MessageHead head_;
  bool has_head_ = false;
  std::string* body_ = nullptr;
};

}  // namespace

std::unique_ptr<MessageParser> MessageParser::create(Kind kind) {
  if (kind == Kind::request) return std::make_unique<BeastParser<true>>();
  return std::make_unique<BeastParser<false>>();
}

std::string reason_phrase(int status) {
  return http::obsolete_reason(http::int_to_status(status));
}

}  // namespace hotprobe::net
