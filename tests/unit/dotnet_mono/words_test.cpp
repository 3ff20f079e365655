#include <gmock/gmock.h>

#include "dotnet/mono/callspec.h"
#include "dotnet/mono/decode.h"
#include "dotnet/names/method_name.h"
#include "dotnet/names/mono_spelling.h"
#include "support/mono_events.h"
#include "support/property.h"

namespace hotprobe::dotnet::mono {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::mono_payload;
using hotprobe::testing::MonoEvent;
using hotprobe::testing::Random;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Callspec, IsWrittenAsTheRuntimeReadsIt) {
  const Callspec callspec = parse_callspec(" +Shop, -T:Shop.Cache`1 ,,M:Shop.Cart:.ctor,wrapper\r\n").value();
  EXPECT_EQ(callspec.text, "Shop,-T:Shop.Cache`1,M:Shop.Cart:.ctor,wrapper");
  EXPECT_THAT(callspec.warnings, ElementsAre());
}

TEST(Callspec, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{{"N:Shop.*", "wildcard"},
                                                               {"M:Cart:Total(int)", "signature"},
                                                               {"T:Cache<T>", "List`1"},
                                                               {"T:Cart+Item", "nested"},
                                                               {"Shop Bank", "commas"},
                                                               {"M:Shop.Cart.Total", "M:Type:Method"},
                                                               {"M:Cart:", "M:Type:Method"},
                                                               {"T:Cart:Total", "takes M:"},
                                                               {"none", "an assembly"},
                                                               {"n:Shop", "in capitals"},
                                                               {"Shop.dll", "without .dll"},
                                                               {"N:Shop.", "ends in a dot"},
                                                               {"--Shop", "twice"},
                                                               {"all,-", "excludes nothing"},
                                                               {"all,disabled", "off"},
                                                               {"T:", "needs a type"},
                                                               {"-Shop", "selects no method"},
                                                               {"Shop,-all", "selects no method"},
                                                               {"E:all", "selects no method"},
                                                               {" ", "selects no method"},
                                                               {std::string(5000, 'a'), "4096"}};
  for (const auto& [typed, cause] : cases) {
    const Result<Callspec> callspec = parse_callspec(typed);
    ASSERT_FALSE(callspec) << typed;
    EXPECT_THAT(callspec.error().message, HasSubstr(cause));
    EXPECT_EQ(callspec.error().kind, ErrorKind::usage);
  }
}

TEST(Callspec, PitfallsAreWarnedOf) {
  EXPECT_THAT(parse_callspec("N:Shop")->warnings, ElementsAre(HasSubstr("no namespace below")));
  EXPECT_THAT(parse_callspec("-Bank,all")->warnings, ElementsAre(HasSubstr("no effect")));
  EXPECT_THAT(parse_callspec("All")->warnings, ElementsAre(HasSubstr("the keyword is all")));
  EXPECT_EQ(callspec_hazard(7), "");
  EXPECT_THAT(callspec_hazard(8), HasSubstr("crashes"));
  EXPECT_THAT(callspec_hazard(9), HasSubstr(".NET 9"));
  EXPECT_EQ(callspec_hazard(10), "");
}

TEST(Callspec, WhatIsAcceptedIsOneWordOfTheRuntimesAlphabetAndStable) {
  size_t accepted = 0;
  for_seeds(5000, [&](Random& random) {
    const Result<Callspec> callspec = parse_callspec(random.text_from("aabNTM::,,-+. `*\n", 12));
    if (!callspec) return;
    ++accepted;
    EXPECT_EQ(callspec->text.find_first_not_of("abNTM:,-.`"), std::string::npos);
    EXPECT_EQ(parse_callspec(callspec->text).value().text, callspec->text);
  });
  EXPECT_GT(accepted, 100);
}

TEST(Callspec, IsSuggestedForTheAppsHotMethods) {
  EXPECT_EQ(suggest_callspec({{"Shop.Cart.Item", "Price", "Shop", 0.4},
                              {"Shop.Cart", "Total", "Shop", 0.9},
                              {"Shop.Cart.<>c", "<Total>b__0_0", "Shop", 0.5},
                              {"Shop.Cart", "Cold", "Shop", 0.01},
                              {"System.String", "Concat", "System.Private.CoreLib", 0.8},
                              {"Bank.Client.<PayAsync>d__1", "MoveNext", "Bank", 0.2},
                              {"Bank.Client", "Sign", "Bank", 0.1}}),
            "Bank,M:Cart:Total,M:Item:Price");
  EXPECT_EQ(suggest_callspec({{"Shop.Cache<System.Int32>", "Get", "Shop", 1}}), "Shop");
  EXPECT_EQ(suggest_callspec({{"System.String", "Concat", "System.Private.CoreLib", 1}}), "");
}

TEST(MonoProvider, HasKeywordsByName) {
  EXPECT_EQ(parse_keywords("GC + heapdump+heapcollect+roots+classnames"), 0xC900001);
  EXPECT_THAT(parse_keywords("gc+nope").error().message, HasSubstr("finalization"));
  EXPECT_EQ(diagnostics_value(find_profile("mono-gc")->keywords), "--diagnostic-mono-profiler=enable");
  EXPECT_EQ(diagnostics_value(find_profile("Mono-Alloc")->keywords), "--diagnostic-mono-profiler=alloc");
  EXPECT_EQ(find_profile("mono"), nullptr);
}

MonoEvent event_of(uint32_t id, std::string payload, uint32_t version = 0) {
  return {.type = {.provider = std::string(kProfilerProvider), .id = id, .version = version},
          .payload = std::move(payload)};
}

TEST(MonoDecoding, GivesWordsAndFollowsThePointerSize) {
  const uint64_t tagged = 0xb400007c00001000;
  const auto handle = decode_event(event_of(42, mono_payload(uint64_t{7}, uint8_t{3}, tagged)).view(), 8);
  ASSERT_TRUE(handle);
  EXPECT_EQ(handle->text("Kind"), "pinned");
  EXPECT_EQ(handle->text("Object"), "0xb400007c00001000");

  const auto root = decode_event(
      event_of(48, mono_payload(uint32_t{16}, uint64_t{8}, uint8_t{16}, uint64_t{0}, "ToggleRefs")).view(),
      4);
  ASSERT_TRUE(root);
  EXPECT_EQ(root->text("Source"), "toggle reference");
  EXPECT_EQ(root->text("Name"), "ToggleRefs");

  const auto moves = decode_event(event_of(40, mono_payload(2U, 1U, 2U, 3U, 4U)).view(), 4);
  ASSERT_TRUE(moves);
  EXPECT_EQ(moves->find("Moves")->members.at(1).text("To"), "0x4");
}

TEST(MonoDecoding, NeedsTheWholePayloadOfTheEventsVersion) {
  const std::string payload = mono_payload(uint64_t{1}, uint64_t{2}, uint32_t{3});
  EXPECT_TRUE(decode_event(event_of(10, payload, 0).view(), 8));
  EXPECT_FALSE(decode_event(event_of(10, payload, 1).view(), 8));
  EXPECT_FALSE(decode_event(event_of(50, mono_payload(UINT32_MAX)).view(), 8));
  EXPECT_FALSE(decode_event(event_of(64, payload).view(), 8));
}

TEST(MonoDecoding, EveryEventHasANameAndIgnoresWhatFollowsItsFields) {
  for_seeds(2000, [](Random& random) {
    MonoEvent event = event_of(1 + random.below(63), random.text_from({"\0\0\0\1a", 5}, 60), random.below(2));
    EXPECT_NE(event_name(event.type), "");
    const auto value = decode_event(event.view(), 4);
    event.payload += random.bytes(8);
    if (value) {
      EXPECT_EQ(decode_event(event.view(), 4).value_or(nettrace::Value{}).members.size(),
                value->members.size());
    }
  });
}

TEST(MonoSpelling, GivesTheNamesThatCoreClrDoes) {
  const auto name = [](std::string_view type, std::string_view method) {
    return names::method_frame(type, method, "").name();
  };
  EXPECT_EQ(name("Shop.Orders.<GetAsync>d__4", "MoveNext"), "Shop.Orders.GetAsync");
  EXPECT_EQ(name("Shop.Orders.<>c", "<Total>b__2_0"), "Shop.Orders.Total.lambda#1");
  EXPECT_EQ(name("Shop.Orders.<>c__DisplayClass1_0.<<Run>b__0>d", "MoveNext"), "Shop.Orders.Run.lambda#1");
  EXPECT_EQ(name("Shop.Cache<System.Int32,Shop.Box<System.String>>", "Get"),
            "Shop.Cache<int, Box<string>>.Get");
  EXPECT_EQ(name("Shop.Cache<TKey_REF,System.Byte[]>", ".ctor"), "Shop.Cache<TKey, byte[]>.Cache");
}

TEST(MonoSpelling, LeavesCoreClrsAlone) {
  for (const char* type :
       {"<Module>", "<PrivateImplementationDetails>", "Shop.<Cart>F1A__Local", "A.<>z__List`1[T]",
        "Shop.Orders+<System-IEquatable<Shop-Id>-Equals>d__4", "<StartupCode$App>.$Main"}) {
    EXPECT_EQ(names::from_mono_spelling(type), type);
  }
  for_seeds(2000, [](Random& random) {
    const std::string type = random.text_from("<<>>.cdA,[]", 20);
    EXPECT_EQ(names::from_mono_spelling(type).size(), type.size());
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::mono
