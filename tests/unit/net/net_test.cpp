#include <gmock/gmock.h>

#include <atomic>

#include "net/client.h"
#include "net/message_parser.h"
#include "net/server.h"
#include "support/property.h"

namespace hotprobe::net {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using ::testing::HasSubstr;

TEST(Url, HasItsParts) {
  const Url url = parse_url(" HTTPS://me:p%40ss@[::1]:8443/base/?a=1#top\n").value();
  EXPECT_EQ(url.text(), "https://[::1]:8443/base");
  EXPECT_EQ(std::tuple(url.user, url.password, url.query), std::tuple("me", "p@ss", "a=1"));
  EXPECT_EQ(parse_url("http://shop").value().address, (HostPort{"shop", 80}));
  for (const char* bad : {"", "shop:80", "ftp://a", "http://", "http://a:65536", "http://a b", "http://[::1",
                          "http://me:secret@a:x"}) {
    ASSERT_FALSE(parse_url(bad)) << bad;
    EXPECT_THAT(parse_url(bad).error().message, Not(HasSubstr("secret")));
  }
}

TEST(Url, AnyTextIsRefusedOrSurvivesBeingShown) {
  for_seeds(5000, [](Random& random) {
    if (const auto url = parse_url("http://" + random.text_from("a1.:[]/@%?#", 12))) {
      EXPECT_EQ(parse_url(url->text()).value().text(), url->text());
    }
  });
}

TEST(HostPort, HasAHostAPortOrBoth) {
  EXPECT_EQ(parse_host_port(":0").value(), (HostPort{"", 0}));
  EXPECT_EQ(parse_host_port("[::1]:65535").value(), (HostPort{"::1", 65535}));
  EXPECT_EQ(parse_host_port("10.0.0.1:80").value(), (HostPort{"10.0.0.1", 80}));
  EXPECT_EQ(parse_host_port("10.0.0.1.my_shop.example", 80).value(),
            (HostPort{"10.0.0.1.my_shop.example", 80}));
  for (const char* bad : {"", "a", "a:", "a:65536", "a:x", "me@a:1", "a/b:1", "a%41:1", "[v1.a]:1", "::1"})
    EXPECT_FALSE(parse_host_port(bad)) << bad;
}

TEST(HostPort, IsLoopbackOnlyByItsWholeSpelling) {
  for (const char* host : {"LocalHost", "127.0.0.1", "127.9.9.9", "::1"})
    EXPECT_TRUE(HostPort{host}.is_loopback()) << host;
  for (const char* host : {"", "0.0.0.0", "::", "127.0.0.1.example", "localhost.example", "128.0.0.1"})
    EXPECT_FALSE(HostPort{host}.is_loopback()) << host;
}

TEST(Query, AnyBytesSurvive) {
  for_seeds(500, [](Random& random) {
    Fields fields(random.below(4));
    for (auto& field : fields) field = {random.bytes(6), random.bytes(6)};
    EXPECT_EQ(parse_query(encode_query(fields)).value(), fields);
  });
  EXPECT_EQ(parse_query("a=x+y=z&&b").value(), (Fields{{"a", "x y=z"}, {"b", ""}}));
  EXPECT_EQ(parse_query("a[]={é|%2B}").value(), (Fields{{"a[]", "{é|+}"}}));
  for (const char* bad : {"a=%", "a=%4", "a=%g0", "%-1"}) EXPECT_FALSE(parse_query(bad)) << bad;
}

TEST(Response, RetryAfterIsSecondsOrADate) {
  const auto delay = [](const char* value) {
    return Response{503, {{"retry-after", value}}}.retry_after_ns();
  };
  EXPECT_EQ(delay(" 7"), 7 * kSecond);
  EXPECT_EQ(delay("Sun, 06 Nov 1994 08:49:37 GMT"), 0);
  EXPECT_EQ(delay("Fri, 01 Jan 2100 00:00:00 GMT"), 86'400 * kSecond);
  EXPECT_EQ(delay("soon"), std::nullopt);
}

// Gives the body, or nothing if the message is refused or incomplete.
std::optional<std::string> parse_in_pieces(std::string_view message, Random& random) {
  const auto parser = MessageParser::create(MessageParser::Kind::request);
  std::string input;
  std::string body;
  while (!parser->is_done()) {
    const size_t before = input.size();
    if (!parser->feed(input, body)) return std::nullopt;
    if (input.size() < before) continue;
    if (message.empty()) return std::nullopt;
    const std::string_view piece = message.substr(0, 1 + random.below(20));
    input += piece;
    message.remove_prefix(piece.size());
  }
  return body;
}

TEST(MessageParser, GivesTheBodyHoweverItIsCutAndSurvivesDamage) {
  for_seeds(500, [](Random& random) {
    std::string body;
    std::string chunks;
    for (uint64_t left = random.below(4); left > 0; --left) {
      const std::string piece = random.bytes(40) + "x";
      body += piece;
      chunks += fmt::format("{:x};note=1\r\n{}\r\n", piece.size(), piece);
    }
    const std::string message =
        random.one_in(2)
            ? fmt::format("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", body.size(), body)
            : "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks + "0\r\nA: b\r\n\r\n";
    EXPECT_EQ(parse_in_pieces(message, random), body);
    EXPECT_EQ(parse_in_pieces(message.substr(0, random.below(message.size())), random), std::nullopt);
    EXPECT_LE(parse_in_pieces(random.damaged(message), random).value_or("").size(), message.size());
  });
}

TEST(MessageParser, AChunksHeadCannotGrowForEver) {
  const auto parser = MessageParser::create(MessageParser::Kind::request);
  std::string input =
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;" + std::string(2 * kMaxHeadBytes, 'x');
  std::string body;
  ASSERT_TRUE(parser->feed(input, body));
  EXPECT_EQ(parser->feed(input, body).error().error_number, E2BIG);
}

class Exchange : public ::testing::Test {
 protected:
  void SetUp() override { start({.listen = {"127.0.0.1", 0}}); }
  void TearDown() override { hanging_ = false; }

  void start(ServerOptions options) {
    options.max_body_bytes = 1 << 20;
    options.client_timeout_ns = 60 * kSecond;
    options.handle = [this](const Request& request) {
      while (request.path == "/hang" && hanging_) sleep_ns(kMillisecond);
      return Response{request.path == "/missing" ? 404 : 200,
                      {{"Seen", std::string(find_header(request.headers, "authorization").value_or(""))}},
                      request.path + request.body};
    };
    server_.reset();
    server_ = Server::start(std::move(options)).value();
  }

  Client client(ClientOptions options = {}) {
    return Client::create({.address = server_->address()}, std::move(options)).value();
  }

  std::atomic<bool> hanging_ = true;
  std::unique_ptr<Server> server_;
};

TEST_F(Exchange, KeepsOneConnectionForManyRequests) {
  Client http = client({.bearer_token = "t"});
  const std::string body(300'000, 'x');
  for (int i = 0; i < 3; ++i) {
    const Response response = http.send({.method = "POST", .target = "/echo", .body = body}).value();
    EXPECT_EQ(response.body, "/echo" + body);
    EXPECT_EQ(find_header(response.headers, "seen"), "Bearer t");
    EXPECT_EQ(server_->connections(), 1);
  }
}

TEST_F(Exchange, ConnectsAgainAfterTheServerHasClosed) {
  start({.listen = {"127.0.0.1", 0}, .idle_timeout_ns = kMillisecond});
  Client http = client();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(http.send({.target = "/a"}).value().body, "/a");
    for (const auto end = Deadline::after(60 * kSecond); server_->connections() > 0 && !end.passed();)
      sleep_ns(kMillisecond);
  }
}

TEST_F(Exchange, StreamsOnlyASuccess) {
  Client http = client({.max_response_bytes = 100});
  std::string streamed;
  const BodySink sink = [&](std::string_view piece) -> Result<> {
    streamed += piece;
    return {};
  };
  const std::string body(100'000, 'x');
  EXPECT_EQ(http.stream({.method = "POST", .target = "/", .body = body}, sink).value().body, "");
  EXPECT_EQ(http.stream({.target = "/missing"}, sink).value().body, "/missing");
  EXPECT_EQ(streamed, "/" + body);
  EXPECT_THAT(http.send({.method = "POST", .target = "/", .body = body}).error().message,
              HasSubstr("larger"));
}

TEST_F(Exchange, ARefusalArrivesAlthoughTheBodyIsNotRead) {
  EXPECT_EQ(
      client().send({.method = "POST", .target = "/", .body = std::string(8 << 20, 'x')}).value().status,
      413);
}

TEST_F(Exchange, BodiesTogetherHaveALimit) {
  start({.listen = {"127.0.0.1", 0}, .max_buffered_bytes = 1000});
  const Response refused =
      client().send({.method = "POST", .target = "/", .body = std::string(2000, 'x')}).value();
  EXPECT_EQ(std::pair(refused.status, refused.retry_after_ns().value_or(0)), std::pair(429, kSecond));
  EXPECT_TRUE(client().send({.method = "POST", .target = "/", .body = std::string(1000, 'x')}).value().ok());
}

TEST_F(Exchange, AWaitEndsAtItsDeadlineOrWhenCancelled) {
  EXPECT_EQ(client().send({.target = "/hang", .timeout_ns = 50 * kMillisecond}).error().error_number,
            ETIMEDOUT);
  int asked = 0;
  EXPECT_EQ(client({.cancelled = [&] { return ++asked > 3; }}).send({.target = "/hang"}).error().error_number,
            ECANCELED);
}

TEST_F(Exchange, TextCannotAddAHeader) {
  EXPECT_FALSE(client({.bearer_token = "t\r\nX: 1"}).send({.target = "/"}));
  EXPECT_FALSE(client().send({.target = "/ HTTP/1.1\r\nX: 1"}));
}

}  // namespace
}  // namespace hotprobe::net
