#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "base/secrets.h"
#include "base/text.h"
#include "php/trace/backlog.h"
#include "php/trace/decoder.h"
#include "php/trace/filter.h"
#include "php/trace/shared_file.h"
#include "php/trace/values.h"
#include "support/calls.h"
#include "support/php_records.h"
#include "support/property.h"
#include "wire/php_secrets.h"

namespace hotprobe::php::trace {
namespace {

using namespace testing::php_records;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Random;
namespace wire = hotprobe::wire::php;
using wire::Tag;

struct Reader {
  profile::CallNames names;
  testing::CallLog log;
  KnownSecrets secrets;
  Decoder decoder{{}, kSession, 0, names, log, secrets};
};

std::string one_request() {
  return begin() + define(1, "Cart", "total") + parameters(1, {"count"}) +
         named_value("pw", string_value("hunter2")) + enter(1, 10, raw(Tag::integer, int64_t{3})) +
         define(1, "", "tax") + enter(1, 20) +
         leave(50, 30, string_value("Error", Tag::label) + string_value("no"), wire::Outcome::threw) +
         record(wire::Type::gap, raw(wire::Gap{{}, 0, 5})) + leave(110, 70, raw(Tag::yes)) +
         record(wire::Type::request_end, raw(wire::RequestEnd{{}, 200, 120}));
}

TEST(Decoder, ReadsARequestInWhichASlotIsReused) {
  Reader reader;
  EXPECT_TRUE(reader.decoder.feed(one_request()));
  reader.decoder.finish({.dropped_calls = 7});
  EXPECT_THAT(reader.log.lines, ElementsAre("begin GET /cart", "> Cart::total(3)", "> tax()",
                                            "< tax threw(Error: \"no\") 30/30", "dropped 5",
                                            "< Cart::total returned(true) 70/100", "end 200", "dropped 2"));
}

TEST(Decoder, SkipsAnEarlierSessionAndEndsWhatIsOpen) {
  Reader reader;
  EXPECT_TRUE(reader.decoder.feed(leave(1, 1) + begin(kSession + 1) + enter(9, 2) + begin() +
                                  define(0, "", "f") + enter(0, 10)));
  reader.decoder.finish({.open_until_ns = 1040, .saw_all_calls = true});
  EXPECT_THAT(reader.log.lines, ElementsAre("begin GET /cart", "> f()", "< f unfinished() 30/30", "cut"));
}

TEST(Decoder, AnOpenCallEndsWithTheLastRecordAndGetsNoSelfTimeThatMayBeAnothers) {
  Reader reader;
  EXPECT_TRUE(reader.decoder.feed(begin() + define(0, "", "f") + enter(0, 10) + enter(0, 20) + leave(25, 5)));
  reader.decoder.finish({});
  EXPECT_EQ(reader.log.lines.at(4), "< f unfinished() 0/15");
}

TEST(Decoder, HidesSecretsByNameAndRemembersThem) {
  Reader reader;
  const std::string pin = raw(Tag::integer, int64_t{4711});
  EXPECT_TRUE(
      reader.decoder.feed(begin() + named_value("mapping", string_value("plain")) +
                          named_value("x", string_value("marked"), true) + define(0, "", "login") +
                          parameters(0, {"user", "password", "pin", "token"}) +
                          enter(0, 1, string_value("ann") + string_value("hunter2") + pin + raw(Tag::null)) +
                          leave(1, 0) + define(0, "", "getenv") + parameters(0, {"name"}) +
                          enter(0, 1, string_value("DB_PASSWORD")) + leave(1, 0, string_value("from-env")) +
                          enter(0, 1, string_value("HOME")) + leave(1, 0, string_value("/root"))));
  EXPECT_THAT(reader.log.lines, ElementsAre("begin GET /cart", R"(> login("ann", [hidden], [hidden], null))",
                                            "< login returned() 0/0", R"(> getenv("DB_PASSWORD"))",
                                            "< getenv returned([hidden]) 0/0", R"(> getenv("HOME"))",
                                            R"(< getenv returned("/root") 0/0)"));
  EXPECT_EQ(render_masked(string_value("plain marked hunter2 from-env /root") + pin, reader.secrets),
            R"("plain *** *** *** /root", [hidden])");
}

TEST(Secrets, TheSieveOfTheExtensionPassesEveryNameOfOne) {
  int secrets = 0;
  for (const std::string word :
       {"password", "passwd",      "pwd",           "pw",        "secret",    "key",    "keys",   "token",
        "auth",     "credentials", "authorization", "sessionId", "sessid",    "bearer", "cookie", "jwt",
        "otp",      "pin",         "salt",          "sig",       "signature", "cvv",    "cvc",    "user"}) {
    for (const std::string& name : {word, "db_" + word, "--" + word, "X-" + word + "-2"}) {
      secrets += names_a_secret(name) ? 1 : 0;
      EXPECT_TRUE(wire::may_name_a_secret(name) || !names_a_secret(name)) << name;
    }
  }
  EXPECT_GT(secrets, 80);
}

TEST(Secrets, TheSievePassesThemInAnySpelling) {
  const std::vector<std::string> parts{"pass", "Pass", "PASS", "word", "pwd", "Pw",     "token", "key", "Key",
                                       "KEY",  "api",  "db",   "priv", "app", "AUTH",   "Pin",   "sig", "_",
                                       "-",    "2",    "X",    "sess", "Id",  "master", "s"};
  testing::for_seeds(50'000, [&](Random& random) {
    std::string name;
    for (size_t count = 1 + random.below(4); count > 0; --count) name += parts[random.below(parts.size())];
    EXPECT_TRUE(wire::may_name_a_secret(name) || !names_a_secret(name)) << name;
  });
  for (const char* name : {"dbpass", "dbpwd", "csrftoken", "privkey", "appkey", "masterkey", "DBPASS"})
    EXPECT_TRUE(wire::may_name_a_secret(name)) << name;
}

TEST(Secrets, TheSieveStopsEverydayKeys) {
  for (const char* name :
       {"shipping", "author", "design", "keywords", "key", "passenger", "session", "footprint", ""})
    EXPECT_FALSE(wire::may_name_a_secret(name)) << name;
}

TEST(Secrets, ABareKeyIsOneInCryptography) {
  const auto evidence = [](std::string_view class_name, std::string_view function) {
    return names::evidence_of_parameter(class_name, function, 1, "key");
  };
  for (const char* function : {"hash_hmac", "sodium_crypto_auth", "decryptString", "sign", "App\\signUrl"})
    EXPECT_EQ(evidence("", function), Evidence::strong) << function;
  EXPECT_EQ(evidence("Firebase\\JWT\\JWT", "encode"), Evidence::weak);
  for (const char* function : {"assign", "design", "signal", "array_key_exists", "{closure:crypt.php:3}"})
    EXPECT_EQ(evidence("class@anonymous:crypt.php:1", function), Evidence::none) << function;
}

// Whether `value` is masked elsewhere after f(key) has returned it, or after f(key, value).
bool is_learned(const std::string& key, const std::string& value, bool is_result) {
  Reader reader;
  EXPECT_TRUE(reader.decoder.feed(begin() + define(0, "", "f") +
                                  enter(0, 1, string_value(key) + (is_result ? "" : string_value(value))) +
                                  leave(1, 0, is_result ? string_value(value) : "")));
  EXPECT_THAT(reader.log.lines.at(is_result ? 2 : 1), HasSubstr("[hidden]"));
  return reader.secrets.contains(value);
}

TEST(Secrets, WhatAKeyLeadsToIsLearnedUnlessItIsJustAWord) {
  for (const bool is_result : {false, true}) {
    EXPECT_TRUE(is_learned("DB_PASSWORD", "mysecretpassword", is_result));
    EXPECT_TRUE(is_learned("password", "my-secret-password", is_result));
    EXPECT_TRUE(is_learned("DB_PASSWORD", "swordfish", is_result));
    EXPECT_FALSE(is_learned("Password", "default", is_result));
    EXPECT_FALSE(is_learned("HTTP_X_API_KEY", "x-api-key", is_result));
  }
  EXPECT_TRUE(is_learned("db.password", "swordfish", true));
}

TEST(Decoder, RefusesWhatTheExtensionNeverWrites) {
  std::string too_deep = define(0, "", "f");
  for (uint32_t level = 0; level <= wire::kMaxDepth; ++level) too_deep += enter(0, 1);
  for (const std::string& bad : {enter(3, 1), leave(1, 1), define(wire::kFunctionSlots, "", "f"), too_deep,
                                 std::string(8, '\0'), record(wire::Type{99}, "12345678")}) {
    EXPECT_FALSE(Reader().decoder.feed(begin() + bad));
  }
}

TEST(Decoder, DamagedRecordsStillNest) {
  testing::for_seeds(2000, [](Random& random) {
    Reader reader;
    reader.decoder.feed(random.damaged(one_request() + one_request()));
    reader.decoder.finish({.dropped_calls = random.any()});
    EXPECT_TRUE(reader.log.sound);
  });
}

TEST(Values, AreSpelledAsInPhp) {
  EXPECT_EQ(render_values(raw(Tag::null, Tag::real, 2.0, Tag::array, 4U, Tag::hidden, Tag::more, 3U)),
            "null, 2.0, array(4), [hidden], [3 more]");
  EXPECT_EQ(render_values(string_value("a\"\n\x1b")), R"("a\"\n\x1b")");
  EXPECT_EQ(render_values(string_value(std::string(119, 'x') + "é")),
            '"' + std::string(119, 'x') + "\"...(121 bytes)");
  EXPECT_EQ(render_values(raw(Tag::yes, Tag::integer)), "true, [unreadable]");
}

TEST(Values, AnyBytesGivePrintableText) {
  testing::for_seeds(2000, [](Random& random) {
    const std::string text =
        render_values(string_value(random.bytes(200), static_cast<Tag>(random.below(15))));
    EXPECT_EQ(printable(text), text);
  });
}

bool selects(std::string_view pattern, std::string_view class_name, std::string_view function) {
  Filter filter;
  EXPECT_TRUE(filter.add(Filter::Kind::any_name, pattern));
  return filter.selects_call(class_name, function);
}

TEST(Filter, TakesNamesAsPeopleTypeThem) {
  for (const char* pattern :
       {"total", "CART", "cart::*", "Cart::", "\\App\\Cart->total()", "App\\*", "*::t?tal"})
    EXPECT_TRUE(selects(pattern, "App\\Cart", "total")) << pattern;
  for (const char* pattern : {"tot", "App", "Cart::tax", "total::Cart"})
    EXPECT_FALSE(selects(pattern, "App\\Cart", "total")) << pattern;
  EXPECT_FALSE(selects("*::strlen", "", "strlen"));
}

TEST(Filter, NeedsOneMatchOfEachKind) {
  Filter filter;
  for (const char* text : {"type=class,content=art", "type=function,content=tot",
                           "content=tax, type=FUNCTION", "type=url,content=http://shop/cart"}) {
    ASSERT_TRUE(filter.add_phptrace(text)) << text;
  }
  EXPECT_TRUE(filter.selects_call("Cart", "total") && filter.selects_call("Cart", "tax"));
  EXPECT_FALSE(filter.selects_call("Order", "total") || filter.selects_call("Cart", "add"));
  EXPECT_TRUE(filter.selects_url("/v1/cart/3"));
  EXPECT_FALSE(filter.selects_url("/order"));
  EXPECT_FALSE(filter.add_phptrace("type=file,content=x"));
  EXPECT_FALSE(filter.add(Filter::Kind::function, std::string(3000, 'x')));
}

bool matches_by_definition(std::string_view glob, std::string_view text) {
  if (glob.empty()) return text.empty();
  if (glob[0] == '*')
    return matches_by_definition(glob.substr(1), text) ||
           (!text.empty() && matches_by_definition(glob, text.substr(1)));
  return !text.empty() && (glob[0] == '?' || glob[0] == text[0]) &&
         matches_by_definition(glob.substr(1), text.substr(1));
}

TEST(Filter, GlobsMatchAsDefined) {
  testing::for_seeds(5000, [](Random& random) {
    const std::string glob = random.text_from("ab*?", 6);
    const std::string text = random.text_from("ab", 7);
    EXPECT_EQ(wire::glob_matches(glob, text), matches_by_definition(glob, text)) << glob << " " << text;
  });
}

constexpr size_t kRingBytes = 32 * wire::kChunkBytes;

// The extension's side of a file.
struct Writer {
  explicit Writer(int seals = F_SEAL_SHRINK, size_t bytes = wire::chunk_offset(wire::kFewestChunks)) {
    EXPECT_EQ(ftruncate(file.get(), bytes), 0);
    fcntl(file.get(), F_ADD_SEALS, seals);
    header =
        static_cast<wire::Header*>(mmap(nullptr, wire::kHeaderBytes, PROT_WRITE, MAP_SHARED, file.get(), 0));
    *header = {.magic = wire::kMagic, .version = wire::kVersion, .method = wire::Method::observer};
    for (size_t number = 0; number < wire::kMaxChunks; ++number) header->chunks[number] = number * 7 % 32;
  }
  ~Writer() { munmap(header, wire::kHeaderBytes); }

  void write(const std::string& record) {
    const uint64_t position = header->write_position;
    const size_t chunk = header->chunks[position / wire::kChunkBytes % wire::kMaxChunks];
    const auto offset = static_cast<off_t>(wire::chunk_offset(chunk) + position % wire::kChunkBytes);
    EXPECT_EQ(pwrite(file.get(), record.data(), record.size(), offset), std::ssize(record));
    wire::store(header->write_position, header->write_position + record.size());
  }

  Result<std::unique_ptr<SharedFile>> open() const {
    HP_TRY(const target::Process self, target::Process::open(getpid()));
    HP_TRY(const auto files, locate_files(self));
    return SharedFile::open(self, files.at(0));
  }

  Fd file{memfd_create(wire::kFileName, MFD_ALLOW_SEALING)};
  wire::Header* header = nullptr;
};

TEST(SharedFile, RefusesWhatItCannotTrust) {
  EXPECT_THAT(Writer(0).open().error().message, HasSubstr("not sealed"));
  EXPECT_THAT(Writer(F_SEAL_SHRINK, 8192).open().error().message, HasSubstr("wrong size"));
  const Writer newer;
  newer.header->version = 9;
  EXPECT_THAT(newer.open().error().message, HasSubstr("version 9"));
}

TEST(SharedFile, HasOneReaderWhoSwitchesOffWhenItGoes) {
  const Writer writer;
  auto first = writer.open().value();
  ASSERT_TRUE(first->lock());
  first->switch_on(kSession, {});
  EXPECT_EQ(writer.open().value()->lock().error().error_number, EWOULDBLOCK);
  EXPECT_EQ(wire::live_session(*writer.header), kSession);
  writer.header->lease_end_ns -= wire::kLeaseNs;
  EXPECT_EQ(wire::live_session(*writer.header), 0U);
  EXPECT_FALSE(first->renew_lease());
  first.reset();
  EXPECT_EQ(writer.header->session, 0U);
}

TEST(SharedFile, ReadsAcrossTheEndOfAChunk) {
  testing::for_seeds(100, [](Random& random) {
    Writer writer;
    writer.header->write_position = 3 * kRingBytes - 8 * random.below(200);
    const auto file = writer.open().value();
    ASSERT_TRUE(file->lock());
    file->switch_on(kSession, {});
    writer.write(begin());
    writer.write(define(0, "", "f"));
    for (int call = 0; call < 100; ++call) {
      writer.write(enter(0, call, string_value(random.text_from("x", 100))));
      writer.write(leave(call, 0));
    }
    Reader reader;
    for (std::string records; !(records = file->take(random.below(500)).value()).empty();)
      EXPECT_TRUE(reader.decoder.feed(records));
    EXPECT_EQ(reader.log.lines.size(), 201U);
    EXPECT_EQ(writer.header->read_position, writer.header->write_position);
    writer.header->write_position += random.one_in(2) ? 2 * kRingBytes : 3;
    EXPECT_FALSE(file->take(4096));
  });
}

TEST(Backlog, TakesMoreThanARingHoldsUpToItsLimitAndKeepsTheOrder) {
  Writer writer;
  const auto file = writer.open().value();
  ASSERT_TRUE(file->lock());
  file->switch_on(kSession, {});
  constexpr size_t kMaxBytes = 2 * kRingBytes;
  Backlog backlog(kMaxBytes);
  backlog.add(*file);
  std::string written;
  for (int call = 0; written.size() < kMaxBytes + kRingBytes / 2; ++call) {
    while (writer.header->write_position - wire::load(writer.header->read_position) > kRingBytes * 3 / 4)
      sleep_ns(kMillisecond);
    const std::string record = enter(0, call, std::string(3000, 'x'));
    writer.write(record);
    written += record;
  }
  EXPECT_LT(backlog.waiting_bytes(*file), kMaxBytes + 2 * Backlog::kBatchBytes);
  std::string read;
  for (std::string records; !(records = backlog.next(*file).value()).empty();) read += records;
  EXPECT_TRUE(read == written);
  backlog.remove(*file);
}

}  // namespace
}  // namespace hotprobe::php::trace
