#include <gmock/gmock.h>

#include "base/clock.h"
#include "php/arguments.h"
#include "php/cpu_weights.h"
#include "php/dump.h"
#include "php/image.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Image;
using State = Stack::State;

struct Scene {
  explicit Scene(bool one_request = true, const Layout& version = known_layouts().back())
      : layout(version),
        image(layout),
        reader(layout, FunctionCache(layout, {}, one_request), !one_request) {}

  std::vector<std::string> read(State expected = State::whole, int64_t now_ns = 0) {
    stack = &reader.read(image, interpreter, now_ns);
    EXPECT_EQ(stack->state, expected);
    std::vector<std::string> names;
    names.reserve(stack->calls.size());
    for (const Call& call : stack->calls)
      names.push_back(
          fmt::format("{}:{}", call.function->frame_at(call.line, names.empty()).name(), call.line));
    return names;
  }

  const Layout& layout;
  Image image;
  StackReader reader;
  Interpreter interpreter{Image::kGlobals};
  const Stack* stack = nullptr;
};

TEST(StackReader, ReadsEveryVersion) {
  for (const Layout& layout : known_layouts()) {
    Scene scene(true, layout);
    scene.read(State::idle);
    scene.image.push(scene.image.function("", "/a.php"));
    scene.image.push(scene.image.function("App\\{closure}", "/b.php", 10));
    scene.image.push(scene.image.function("sleep"));
    EXPECT_THAT(scene.read(), ElementsAre("{main}:2", "{closure:b.php:10}:11", "sleep:0"));
  }
}

TEST(StackReader, TakesOneOrTwoSystemCallsAtDepth50) {
  for (const bool one_request : {true, false}) {
    Scene scene(one_request);
    for (int depth = 0; depth < 50; ++depth)
      scene.image.push(scene.image.function(fmt::format("f{}", depth), "/a.php"));
    scene.read();
    scene.image.calls = 0;
    EXPECT_EQ(scene.read().size(), 50U);
    EXPECT_EQ(scene.image.calls, one_request ? 1 : 2);
  }
}

TEST(StackReader, KeepsOnlyThePartThatCanBeTrue) {
  Scene scene;
  scene.image.push(scene.image.function("", "/a.php"));
  scene.image.push(scene.image.function("adds", "/a.php"), Image::kAdd);
  const uint64_t callee = scene.image.push(scene.image.function("returned", "/a.php"));
  EXPECT_THAT(scene.read(State::changing), ElementsAre("{main}:2", "adds:3"));
  // As a destructor it can be called from there.
  scene.image.put(callee + scene.layout.frame_call_info, scene.layout.call_top);
  EXPECT_EQ(scene.read().size(), 3U);
}

TEST(StackReader, RefusesACycleAndAFalseRoot) {
  Scene scene;
  const uint64_t root = scene.image.push(scene.image.function("", "/a.php"));
  const uint64_t leaf = scene.image.push(scene.image.function("f", "/a.php"));
  scene.image.put(root + scene.layout.frame_caller, leaf);
  scene.read(State::unreadable);
  scene.image.put(leaf + scene.layout.frame_caller, uint64_t{0});
  scene.read(State::unreadable);
}

TEST(StackReader, TakesABlankRootOnlyUnderACallFromC) {
  // Swoole 6 gives it a function without a name, and Swoole 5 that of the coroutine's creator.
  for (const char* name : {"", "start"}) {
    Scene scene;
    const uint64_t root = scene.image.push(scene.image.function(name));
    scene.image.put(root + scene.layout.frame_call_info, uint32_t{0});
    scene.read(State::unreadable);
    const uint64_t first = scene.image.push(scene.image.function("handle", "/a.php"));
    scene.read(State::unreadable);
    scene.image.put(first + scene.layout.frame_call_info, scene.layout.call_top);
    EXPECT_THAT(scene.read(), ElementsAre("handle:2"));
    // Now it is a call that is being prepared, where one that has returned used to be.
    scene.image.put(root + scene.layout.frame_argument_count, uint32_t{2});
    scene.read(State::unreadable);
  }
}

TEST(StackReader, NamesAFramelessBuiltInOnlyUntilItHasItsResult) {
  const Layout& layout = known_layouts().back();
  Image image(layout);
  const uint64_t table = image.allocate(32);
  image.put(table, table + 8);
  image.put(table + 16, image.function("trim"));
  const uint64_t function = image.function("f", "/a.php");
  const uint64_t op = image.get(function + layout.function_ops);
  image.put(op + layout.op_code, static_cast<uint8_t>(layout.frameless_call + 1));
  image.put(op + kOpExtended, uint32_t{1});
  image.put(op + kOpResult, layout.frame_size);
  const uint64_t result = image.push(function) + layout.frame_size + kValueType;

  StackReader reader(layout, FunctionCache(layout, {}, false, names::FrameNamer(), table), true);
  Interpreter interpreter{Image::kGlobals};
  const auto leaf = [&] {
    return reader.read(image, interpreter, 0).calls.back().function->frame_at(0, false);
  };
  image.put(result, Type::string);
  EXPECT_EQ(leaf().function, "f");
  image.put(result, Type::null);
  EXPECT_EQ(leaf().owner, profile::Owner::library);
  // It returns between the read of the stack and that of the names.
  image.change_before_call = image.calls + 2;
  image.change = [&] { image.put(result, Type::string); };
  EXPECT_EQ(leaf().function, "trim");
}

TEST(StackReader, KeepsTheInnermostCallsOfADeepStack) {
  Scene scene;
  const uint64_t function = scene.image.function("f", "/a.php");
  for (size_t depth = 0; depth < kMaxDepth + 9; ++depth) scene.image.push(function);
  scene.image.push(scene.image.function("sleep"));
  const auto names = scene.read(State::too_deep);
  EXPECT_EQ(names.size(), kMaxDepth);
  EXPECT_EQ(names.back(), "sleep:0");
}

TEST(FunctionCache, NoticesAnotherFunctionAtTheSameAddresses) {
  for (const bool one_request : {false, true}) {
    Scene scene(one_request);
    const uint64_t function = scene.image.function("aaa", "/a.php");
    scene.image.push(function);
    scene.read();
    scene.image.put(scene.image.get(function + scene.layout.function_name) + kStringText, 'b');
    EXPECT_THAT(scene.read(State::whole, one_request ? 2 * kSecond : 0), ElementsAre("baa:2"));
  }
}

TEST(Request, HasNoQueryString) {
  Scene scene(false);
  scene.image.push(scene.image.function("", "/a.php"));
  scene.image.put(Image::kGlobals.sapi + scene.layout.sapi_method, scene.image.text("GET") + kStringText);
  scene.image.put(Image::kGlobals.sapi + scene.layout.sapi_uri, scene.image.text("/a?token=1") + kStringText);
  scene.read();
  EXPECT_EQ(scene.stack->endpoint, (Endpoint{"GET", "/a"}));
}

TEST(Request, GoesWithItsOwnStackWheneverTheNextOneBegins) {
  for (const bool seen_before : {false, true}) {
    for (int call = 1; call < 20; ++call) {
      Scene scene(false);
      const uint64_t function = scene.image.function("a", "/a.php");
      scene.image.push(function);
      const uint64_t path = scene.image.text("/a") + kStringText;
      scene.image.put(Image::kGlobals.sapi + scene.layout.sapi_method, scene.image.text("GET") + kStringText);
      scene.image.put(Image::kGlobals.sapi + scene.layout.sapi_uri, path);
      if (seen_before) scene.read();
      scene.image.change_before_call = scene.image.calls + call;
      scene.image.change = [&] {
        scene.image.put(scene.image.get(function + scene.layout.function_name) + kStringText, 'b');
        scene.image.put(path + 1, 'b');
      };
      const std::string name = scene.read().at(0);
      EXPECT_EQ("/" + name, scene.stack->endpoint.path + ":2") << "changed before read " << call;
    }
  }
}

TEST(StackReader, ReadsAnyStackAndSurvivesAnyDamage) {
  for_seeds(150, [](Random& random) {
    Scene scene(random.one_in(2), known_layouts()[random.below(known_layouts().size())]);
    std::vector<std::string> expected;
    for (uint64_t depth = 1 + random.below(30); depth > 0; --depth) {
      const std::string name = "f" + random.text_from("abc\\", 200);
      scene.image.push(scene.image.function(name, "/a.php", depth));
      expected.push_back(fmt::format("{}:{}", name, depth + 1));
    }
    ASSERT_EQ(scene.read(), expected);
    const uint64_t used = scene.image.allocate(0) - Image::kBase;
    for (int round = 0; round < 20; ++round) {
      const uint64_t place =
          random.one_in(2) ? Image::kBase + random.below(used) : Image::kStack + random.below(3000);
      scene.image.put(place & ~7U, random.one_in(2) ? random.any() : Image::kStack + 16 * random.below(200));
      const Stack& stack = scene.reader.read(scene.image, scene.interpreter, round * kSecond);
      ASSERT_LE(stack.calls.size(), kMaxDepth);
      Snapshot snapshot;
      snapshot.begin(scene.image);
      KnownSecrets secrets;
      find_secrets(snapshot, scene.layout, stack.calls, secrets);
      for (const Call& call : stack.calls)
        ASSERT_LE(read_arguments(snapshot, scene.layout, call, secrets).size(), 17U);
    }
  });
}

TEST(Snapshot, LeavesOutOnlyTheBadRange) {
  Image image(known_layouts().front());
  Snapshot snapshot;
  snapshot.begin(image);
  const std::vector<Range> ranges{{Image::kBase, 8}, {1 << 30, 8}, {Image::kStack, 8}, {UINT64_MAX - 3, 8}};
  snapshot.fetch(ranges);
  for (size_t i = 0; i < ranges.size(); ++i) EXPECT_EQ(snapshot.has(ranges[i]), i % 2 == 0);
}

TEST(Build, IsRefusedByNameUnlessKnown) {
  const auto refusal = [](std::string_view version, std::string_view id) {
    const auto layout = layout_of(
        parse_build(fmt::format("API420220829,NTS{0}X-Powered-By: PHP/{1}{0}{2}{0}", '\0', version, id)));
    return layout ? "" : layout.error().message;
  };
  EXPECT_EQ(refusal("8.2.1", "API20220829,TS"), "");
  EXPECT_THAT(refusal("8.2.1", "API20220829,NTS,debug"), HasSubstr("PHP 8.2.1 is a debug build"));
  EXPECT_THAT(refusal("8.6.0-dev", "API20250925,NTS"),
              HasSubstr("PHP 8.6.0-dev (API 20250925) is not supported"));
  EXPECT_THAT(refusal("8.5.0alpha1", "API20240925,NTS"), HasSubstr("not supported"));
  EXPECT_THAT(refusal("", ""), HasSubstr("unknown version"));
}

TEST(CpuWeights, AddUpToTheKernelsCount) {
  CpuWeights weights;
  EXPECT_DOUBLE_EQ(weights.settle(120, 100, 10), 1.2);
  // Time in which no sample fell is shared among many later ones.
  for (int i = 0; i < 50; ++i) weights.settle(100, 100, 10);
  weights.settle(100, 0, 0);
  EXPECT_NEAR(weights.settle(10, 10, 1), 1.22, 0.02);

  // From now on half of the samples are missed.
  double given = 0;
  for (int i = 0; i < 400; ++i) given += 50 * weights.settle(100, 50, 5);
  EXPECT_NEAR(given, 400 * 100 + 100, 20);
}

TEST(CpuWeights, NeverRunFarAheadOfTheKernelsCount) {
  // At 19 Hz, half of the first looks miss the thread, and then all hit it.
  constexpr int64_t kPeriodNs = 52'000'000;
  CpuWeights weights;
  double used_ns = 0, given_ns = 0;
  for (int i = 0; i < 30; ++i) {
    const int64_t samples = i < 8 ? 1 : 2;
    used_ns += 2 * kPeriodNs;
    given_ns += weights.settle(2 * kPeriodNs, samples * kPeriodNs, samples) * samples * kPeriodNs;
    EXPECT_NEAR(given_ns, used_ns, 63e6) << i;
  }
}

DumpFrame script(std::string name, std::string file = "", bool entered_from_c = false) {
  return {
      {.function = std::move(name), .file = std::move(file), .line = 88, .kind = profile::FrameKind::script},
      {},
      entered_from_c};
}

TEST(Dump, DiagnosesOnlyTheSaturatedPool) {
  std::vector<ThreadDump> threads(
      18,
      {.pool = "shop", .elapsed_ns = 1, .frames = {script("pay", "/app/Gateway.php"), script("curl_exec")}});
  threads.push_back({.pool = "shop", .elapsed_ns = 2, .frames = {script("other", "/a.php")}});
  threads.push_back({.pool = "shop", .idle = true});
  threads.insert(threads.begin(), 30, {.pool = "admin", .idle = true});
  const Dump dump{group_by_stack(threads)};
  EXPECT_THAT(dump.groups, ElementsAre(::testing::SizeIs(1), ::testing::SizeIs(18), ::testing::SizeIs(31)));
  const std::vector<Saturation> found = find_saturation(dump);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(fmt::format("{} of {} {}", found[0].in_one_place, found[0].workers, found[0].place),
            "18 of 20 in curl_exec from Gateway.php:88");
}

TEST(Dump, NamesTheUsersLineThatLeadsIntoALibrary) {
  ThreadDump thread{.frames = {script("pay", "/app/Gateway.php"), script("send", "/app/vendor/Curl.php"),
                               script("curl_exec")}};
  thread.frames[1].frame.owner = profile::Owner::library;
  EXPECT_EQ(find_saturation({group_by_stack({thread, thread})}).at(0).place,
            "in curl_exec from Gateway.php:88");
}

TEST(Dump, PutsScriptFramesOnTheLoopThatRunsThem) {
  const std::vector<profile::Frame> native{
      {"main"}, {"execute_ex"}, {"zend_call_function"}, {"execute_ex"}, {"poll"}};
  std::vector<std::string> names;
  for (const DumpFrame& each : interleave(native, {script("{main}", "", true), script("usort"),
                                                   script("compare", "", true), script("fread")}))
    names.push_back(each.frame.function);
  EXPECT_THAT(names, ElementsAre("main", "execute_ex", "{main}", "usort", "zend_call_function", "execute_ex",
                                 "compare", "fread", "poll"));
}

}  // namespace
}  // namespace hotprobe::php
