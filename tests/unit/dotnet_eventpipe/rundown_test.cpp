#include <gmock/gmock.h>

#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/eventpipe/kept_rundown.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/stream_stats.h"
#include "dotnet/eventpipe/unload_signs.h"
#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

using payload::packed;
using payload::wide;
using ::testing::HasSubstr;
using ::testing::Optional;

constexpr uint32_t kCollectible = 0x8;
constexpr uint32_t kDynamic = 0x2;

void give(nettrace::Handler& handler, std::string_view provider, uint32_t id, std::string_view payload) {
  const nettrace::EventType type{.provider = std::string(provider), .id = id};
  handler.on_event({.type = &type, .payload = payload});
}

std::string assembly(uint32_t flags) {
  return packed(uint64_t{1}, uint64_t{2}, uint64_t{0}, flags) + wide("PlugIn, Version=1.0");
}

std::string method(std::string_view type, std::string_view name, uint64_t address = 0x1000,
                   uint32_t size = 16) {
  return packed(address + 1, uint64_t{7}, address, size, uint32_t{0}, uint32_t{0}) + wide(type) + wide(name);
}

UnloadSigns with_plug_in(uint32_t flags = kCollectible) {
  UnloadSigns signs;
  give(signs, kClrRundownProvider, kListedMethod, method("System.Reflection.LoaderAllocator", ".ctor"));
  give(signs, kClrRundownProvider, kListedAssembly, assembly(flags));
  return signs;
}

TEST(UnloadSigns, AllowEverythingWithoutACollectibleAssembly) {
  UnloadSigns signs;
  give(signs, kClrRundownProvider, kListedAssembly, assembly(kDynamic));
  give(signs, kClrRundownProvider, kListedMethod,
       method("System.Runtime.Loader.AssemblyLoadContext", ".ctor"));
  EXPECT_EQ(signs.against_listing_methods(), std::nullopt);
  EXPECT_EQ(signs.against_walking_heap(), std::nullopt);
  signs.on_loss(0, 1);
  EXPECT_THAT(signs.against_walking_heap(), Optional(HasSubstr("dropped events")));
}

TEST(UnloadSigns, AllowAHeapWalkOnlyWhileNoPlugInCanDie) {
  EXPECT_EQ(with_plug_in().against_walking_heap(), std::nullopt);
  EXPECT_THAT(with_plug_in().against_listing_methods(), Optional(HasSubstr("(PlugIn)")));
  EXPECT_TRUE(with_plug_in(kCollectible | kDynamic).against_walking_heap());

  UnloadSigns unloading = with_plug_in();
  give(unloading, kClrRundownProvider, kListedMethod,
       method("System.Runtime.Loader.AssemblyLoadContext", "InitiateUnload"));
  EXPECT_TRUE(unloading.against_walking_heap());

  UnloadSigns loading = with_plug_in();
  give(loading, kClrProvider, kAssemblyLoad, assembly(kCollectible));
  EXPECT_TRUE(loading.against_walking_heap());
}

TEST(UnloadSigns, RememberAnAssemblyThatIsGone) {
  UnloadSigns signs;
  give(signs, kClrRundownProvider, kListedMethod,
       method("System.Reflection.LoaderAllocatorScout", "Finalize"));
  EXPECT_THAT(signs.against_listing_methods(), Optional(HasSubstr("has unloaded")));
  give(signs, kClrRundownProvider, kRuntimeInformation, packed(uint16_t{9}, uint16_t{4}));
  EXPECT_EQ(signs.against_walking_heap(), std::nullopt) << "MonoVM has neither bug";
}

TEST(HeapWalk, TakesBothKeywordsOfTheRuntimesProvider) {
  EXPECT_TRUE(asks_for_heap_walk({{"Shop", 1}, {"microsoft-windows-dotnetruntime", UINT64_MAX}}));
  EXPECT_FALSE(asks_for_heap_walk({{"Shop", UINT64_MAX}, {std::string(kClrProvider), 0x1180001}}));
}

std::string empty_trace() {
  return std::string("Nettrace") + packed(20U) + "!FastSerialization.1\x05\x05\x01" + packed(4U, 4U, 5U) +
         "Trace\x06" + std::string(16, '\0') + packed(int64_t{5}, kSecond, 8U, 1U, 1U, 0U) + "\x06";
}

using Events = std::vector<std::pair<uint32_t, std::string>>;

Events written(const KeptRundown& kept, bool with_markers) {
  struct : nettrace::Handler {
    void on_event(const nettrace::Event& event) override {
      events.emplace_back(event.type->id, event.payload);
    }
    Events events;
  } seen;
  StreamStats stats;
  stats.add(empty_trace());
  EXPECT_TRUE(stats.is_between_blocks());
  nettrace::BlockWriter writer(stats.bytes(), stats.last_ticks());
  kept.write(writer, with_markers);
  nettrace::Reader reader(seen);
  EXPECT_TRUE(reader.push(empty_trace() + std::move(writer).finish() + nettrace::kEndOfStream));
  EXPECT_TRUE(reader.finished());
  EXPECT_EQ(reader.lost_events(), 0U);
  return seen.events;
}

TEST(KeptRundown, ListsNewCodeInPlaceOfWhatItOverwrote) {
  KeptRundown kept;
  const std::string il_map = packed(uint64_t{0x2009});
  const std::string module = packed(uint64_t{7});
  give(kept, kClrRundownProvider, kListedMethod, method("A", "Stays", 0x1000));
  give(kept, kClrRundownProvider, kListedMethod, method("A", "Goes", 0x2000));
  give(kept, kClrRundownProvider, kRundownComplete, "ok");
  give(kept, kClrProvider, kModuleLoad, module);
  give(kept, kClrProvider, kMethodLoad, method("A", "New", 0x2008));
  give(kept, kClrProvider, kLoadedIlMap, il_map);
  Events expected{{kListedMethod, method("A", "Stays", 0x1000)},
                  {kListedIlMap, il_map},
                  {kListedMethod, method("A", "New", 0x2008)},
                  {kListedModule, module}};
  EXPECT_EQ(written(kept, false), expected);
  expected.emplace_back(kRundownComplete, "ok");
  EXPECT_EQ(written(kept, true), expected);
}

TEST(KeptRundown, WritesAnyNumberOfMethodsAsAWholeTrace) {
  KeptRundown kept;
  for (uint64_t i = 1; i <= 5000; ++i) give(kept, kClrProvider, kMethodLoad, method("A", "B", i << 8));
  EXPECT_EQ(written(kept, true).size(), 5000U);
}

TEST(KeptRundown, NeverListsTwoMethodsAtOneAddress) {
  testing::for_seeds(200, [](testing::Random& random) {
    KeptRundown kept;
    UnloadSigns signs;
    for (int i = 0; i < 100; ++i) {
      std::string payload = method("A", "B", random.below(1000), random.below(100));
      if (random.one_in(3)) payload = random.damaged(payload);
      const std::string_view provider = random.one_in(2) ? kClrProvider : kClrRundownProvider;
      const auto id =
          static_cast<uint32_t>(random.one_in(2) ? kMethodLoad + random.below(2) : random.below(200));
      give(kept, provider, id, payload);
      give(signs, provider, id, payload);
    }
    EXPECT_TRUE(signs.against_listing_methods() || !signs.against_walking_heap());
    uint64_t end = 0;
    for (const auto& [id, payload] : written(kept, false)) {
      if (id != kListedMethod) continue;
      ByteReader reader(payload);
      reader.skip(2 * sizeof(uint64_t));
      const auto start = reader.read<uint64_t>();
      EXPECT_GE(start, end);
      end = start + reader.read<uint32_t>();
    }
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe
