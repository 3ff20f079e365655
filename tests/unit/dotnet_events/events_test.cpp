#include <gmock/gmock.h>

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/nettrace/reader.h"
#include "support/corpus.h"
#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::events {
namespace {

using namespace payload;

constexpr uint64_t kModuleId = 77;

std::string method(uint64_t start, uint32_t size, std::string_view name, uint32_t flags = 0) {
  return packed(start + 1, kModuleId, start, size, 0x06000001, flags) + wide("Shop") + wide(name) +
         wide("()");
}

std::string module(std::string_view path) {
  return packed(kModuleId, uint64_t{1}, 0, 0) + wide(path);
}

std::string il_map(uint64_t start, uint32_t second_il_offset) {
  return packed(start + 1, uint64_t{0}, uint8_t{0}, uint16_t{2}, second_il_offset, 0, 8, 0);
}

struct Table {
  void live(uint32_t id, int64_t time_ns, const std::string& payload) {
    send(kRuntimeProvider, id, time_ns, payload);
  }
  void rundown(uint32_t id, int64_t time_ns, const std::string& payload) {
    send(kRundownProvider, id, time_ns, payload);
  }
  void send(std::string_view provider, uint32_t id, int64_t time_ns, const std::string& payload) {
    const nettrace::EventType type{.provider = std::string(provider), .id = id};
    events.add({.type = &type, .payload = payload}, time_ns);
  }
  std::string at(uint64_t address, int64_t time_ns) const {
    const Code* found = code.find(address, time_ns);
    return found != nullptr ? found->frame().module + "!" + found->frame().name() : "";
  }

  CodeMap code;
  CodeEvents events{code};
};

TEST(CodeMap, RundownNamesItsMethodsAndTheirModulesLater) {
  Table table;
  table.rundown(150, 50, il_map(0x100, 21));
  table.rundown(144, 50, method(0x100, 16, "Run"));
  table.rundown(154, 51, module("/app/Shop.Api.dll"));
  EXPECT_FALSE(table.events.rundown_complete());
  table.rundown(146, 52, "");
  EXPECT_TRUE(table.events.rundown_complete());
  EXPECT_EQ(table.at(0x10F, 0), "Shop.Api!Shop.Run");
  EXPECT_EQ(table.at(0x110, 0), "");
  EXPECT_EQ(table.at(0xFF, 0), "");
  EXPECT_EQ(table.code.find(0x100, 0)->il_offset_at(0x107), 0U);
  EXPECT_EQ(table.code.find(0x100, 0)->il_offset_at(0x108), 21U);
}

TEST(CodeMap, AnUnloadedModuleTakesItsCodeAndFreesItsId) {
  Table table;
  table.live(152, 1, module("Old.dll"));
  table.live(143, 2, method(0x100, 16, "A"));
  table.live(153, 10, module("Old.dll"));
  table.live(152, 20, module("New.dll"));
  table.live(143, 21, method(0x0F8, 32, "B"));
  table.live(190, 21, il_map(0x0F8, 5));
  EXPECT_EQ(table.at(0x104, 5), "Old!Shop.A");
  EXPECT_EQ(table.at(0x104, 15), "");
  EXPECT_EQ(table.at(0x104, 25), "New!Shop.B");
  EXPECT_EQ(table.code.find(0x104, 25)->il_offset_at(0x104), 5U);
  table.code.forget_before(11);
  EXPECT_EQ(table.code.size(), 1U);
}

TEST(CodeMap, ReadyToRunCodeReachesTheNextMethod) {
  Table table;
  table.live(159, 9,
             packed(uint64_t{5}) + wide("Shop") + wide("Early") + wide("()") + packed(uint64_t{0x100}));
  table.rundown(144, 9, method(0x200, 16, "Next"));
  EXPECT_EQ(table.at(0x1FF, 10), "!Shop.Early");
  EXPECT_EQ(table.at(0x210, 10), "");
}

TEST(CodeMap, LabelsStubsAndCountsBadPayloads) {
  Table table;
  table.live(143, 1, method(0x100, 16, "IL_STUB_PInvoke", 0x1));
  table.live(143, 1, method(0x200, 16, "WriteBarrier", 0x10));
  table.live(143, 1, method(0x300, 16, "Cut").substr(0, 40));
  EXPECT_EQ(table.at(0x100, 2), "![stub] PInvoke");
  EXPECT_EQ(table.at(0x200, 2), "![stub] WriteBarrier");
  EXPECT_EQ(table.events.malformed(), 1U);
}

TEST(CodeMap, StopsGrowingAtItsLimitAndGrowsAgainAfterUnloads) {
  CodeMap table(10'000);
  for (uint64_t i = 1; i <= 1000; ++i) table.add({.start = i * 16, .size = 16, .unload_ns = 5}, 5);
  EXPECT_TRUE(table.overflowed());
  EXPECT_LT(table.size(), 100U);
  table.forget_before(6);
  table.add({.start = 16, .size = 16}, 7);
  EXPECT_NE(table.find(16, 8), nullptr);
}

TEST(CodeMap, ReusedAddressesResolveByTimeInAnyOrderOfEvents) {
  testing::for_seeds(300, [](testing::Random& random) {
    struct Life {
      uint64_t start;
      uint32_t size;
      int64_t load_ns;
    };
    std::vector<Life> lives;
    std::vector<std::pair<size_t, int>> facts;
    for (int64_t round = 0; round < 5; ++round) {
      for (uint64_t start = 0x100 + random.below(32); start < 0x200; start += lives.back().size) {
        for (int fact = 0; fact < 3; ++fact) facts.emplace_back(lives.size(), fact);
        lives.push_back({start, static_cast<uint32_t>(1 + random.below(64)), round * 100});
      }
    }
    for (size_t i = 1; i < facts.size(); ++i) std::swap(facts[i], facts[random.below(i + 1)]);
    Table table;
    for (const auto& [index, fact] : facts) {
      const Life& life = lives[index];
      const std::string payload = method(life.start, life.size, std::to_string(index), 0x1);
      if (fact == 0) table.live(143, life.load_ns, payload);
      if (fact == 1) table.rundown(144, life.load_ns + 40, payload);
      if (fact == 2) table.live(144, life.load_ns + 90, payload);
    }
    EXPECT_EQ(table.code.size(), lives.size());
    for (size_t index = 0; index < lives.size(); ++index) {
      const uint64_t address = lives[index].start + random.below(lives[index].size);
      EXPECT_EQ(table.at(address, lives[index].load_ns + 20), "![dynamic] " + std::to_string(index));
      EXPECT_EQ(table.at(address, lives[index].load_ns + 95), "");
    }
  });
}

struct Trace : nettrace::Handler, Table {
  explicit Trace(std::string_view bytes) { EXPECT_TRUE(nettrace::Reader(*this).push(bytes)); }
  void on_event(const nettrace::Event& event) override {
    events.add(event, event.ticks);
    if (event.type->provider == "Microsoft-DotNETCore-SampleProfiler")
      samples.emplace_back(event.ticks, std::vector(event.stack.rbegin(), event.stack.rend()));
  }
  std::vector<std::pair<int64_t, std::vector<uint64_t>>> samples;
};

// The start of a session in which .NET Core 3.1 compiled the workload's "ping" command.
TEST(CodeEvents, ReadsALiveStream) {
  const Trace trace(
      read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/nettrace/live-jit.nettrace", 1 << 20).value());
  EXPECT_GT(trace.code.size(), 0U);
  EXPECT_EQ(trace.events.malformed(), 0U);
  EXPECT_FALSE(trace.events.rundown_complete());
}

using EventsCorpus = testing::CorpusTest;

TEST_F(EventsCorpus, GivesTheStacksAndSharesOfAnotherReader) {
  const std::string stem = "dotnetdiag/dotnet-5.0-SampleProfiler-single-thread";
  const Trace trace(corpus_file(stem + ".golden.nettrace"));
  std::map<std::string, double> shares;
  for (const auto& [ticks, stack] : trace.samples) {
    std::string folded;
    for (const uint64_t address : stack) folded += trace.at(address, ticks) + ";";
    shares[folded] += 1.0 / trace.samples.size();
  }

  const std::string text = corpus_file(stem + ".txt");
  std::map<std::string, double> expected;
  double total = 0;
  for (const std::string_view line : split(trim(text), '\n')) {
    const size_t space = line.rfind(' ');
    std::string folded;
    for (std::string_view frame : split(line.substr(0, space), ';'))
      folded += std::string(take_until(frame, '(')) + ";";
    total += expected[folded] = parse_number<int64_t>(line.substr(space + 1)).value();
  }
  EXPECT_EQ(shares.size(), expected.size());
  for (const auto& [folded, weight] : expected) EXPECT_NEAR(shares[folded], weight / total, 0.005) << folded;
}

TEST_F(EventsCorpus, NamesTheSamplesOfOldAndNewRuntimes) {
  for (const char* name : {"perfview/HeartRateMonitor.10068.nettrace.zip", "filtrace/threadpool.nettrace"}) {
    SCOPED_TRACE(name);
    const Trace trace(corpus_file(name));
    size_t frames = 0;
    size_t named = 0;
    for (const auto& [ticks, stack] : trace.samples) {
      frames += stack.size();
      for (const uint64_t address : stack) named += trace.code.find(address, ticks) != nullptr;
    }
    EXPECT_GT(named, frames * 0.99) << frames;
    EXPECT_TRUE(trace.events.rundown_complete());
    EXPECT_EQ(trace.events.malformed(), 0U);
  }
}

}  // namespace
}  // namespace hotprobe::dotnet::events
