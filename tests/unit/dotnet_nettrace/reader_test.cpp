#include "dotnet/nettrace/reader.h"

#include <gmock/gmock.h>

#include <map>

#include "base/text.h"
#include "support/corpus.h"
#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::nettrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using namespace payload;

// Writes plain records, which no file of the corpus has.
class Writer {
 public:
  Writer() {
    open_object("Trace", 4);
    bytes_ += packed(std::array<uint16_t, 8>{2024, 1, 1, 1, 0, 0, 1, 500}, int64_t{100}, int64_t{1000}, 4, 42,
                     2, 0);
    bytes_ += '\6';
    const std::string metadata =
        packed(1) + wide("Shop") + packed(7) + wide("Sold") + packed(uint64_t{0}, 0, 4, 0);
    block("MetadataBlock", records(0, 0, 0, 0, metadata));
  }

  Writer& event(uint64_t thread, uint32_t sequence, uint32_t stack = 0, const std::string& payload = "x") {
    return block("EventBlock", records(1, thread, sequence, stack, payload));
  }
  Writer& stack(uint32_t id, uint32_t leaf, uint32_t root) {
    return block("StackBlock", packed(id, 1, 8, leaf, root));
  }
  Writer& sequence_point(uint64_t thread, uint32_t sequence) {
    return block("SPBlock", packed(int64_t{0}, 1, thread, sequence));
  }
  std::string finish() const { return bytes_ + '\1'; }

 private:
  static std::string records(uint32_t type, uint64_t thread, uint32_t sequence, uint32_t stack,
                             const std::string& payload) {
    std::string record = packed(type, sequence, thread, thread, 0, stack, int64_t{350}, Guid{}, Guid{},
                                static_cast<uint32_t>(payload.size())) +
                         payload;
    record.append(-record.size() % 4, '\0');
    return packed(20, int64_t{0}, int64_t{0}, static_cast<uint32_t>(record.size())) + record;
  }
  void open_object(const std::string& type, int version) {
    bytes_ += "\5\5\1" + packed(version, version, static_cast<int>(type.size())) + type + '\6';
  }
  Writer& block(const std::string& type, const std::string& body) {
    open_object(type, 2);
    bytes_ += packed(static_cast<int>(body.size()));
    bytes_.append(-bytes_.size() % 4, '\0');
    bytes_ += body + '\6';
    return *this;
  }

  std::string bytes_ = "Nettrace" + packed(20) + "!FastSerialization.1";
};

struct Collector : Handler {
  void on_start(const TraceInfo& trace) override { info = trace; }
  void on_event(const Event& event) override {
    const std::string key = fmt::format("{}/{}", event.type->provider, event.type->id);
    const int64_t time_ns = info.ns_since_start(event.ticks);
    if (counts[key]++ == 0) types[key] = *event.type;
    first_ns[key] = counts[key] == 1 ? time_ns : std::min(first_ns[key], time_ns);
    payloads.emplace_back(event.payload);
    last_stack.assign(event.stack.begin(), event.stack.end());
  }

  TraceInfo info;
  std::map<std::string, size_t> counts;
  std::map<std::string, EventType> types;
  std::map<std::string, int64_t> first_ns;
  std::vector<std::string> payloads;
  std::vector<uint64_t> last_stack;
};

struct Parsed : Collector {
  explicit Parsed(std::string_view bytes, size_t piece_size = 50'000) {
    Reader reader(*this);
    for (size_t at = 0; at < bytes.size() && error.empty(); at += piece_size)
      if (const auto pushed = reader.push(bytes.substr(at, piece_size)); !pushed)
        error = pushed.error().message;
    finished = reader.finished();
    lost = reader.lost_events();
  }
  std::string error;
  bool finished = false;
  uint64_t lost = 0;
};

TEST(Nettrace, ReadsHeaderMetadataStackAndEvent) {
  const Parsed trace(Writer().stack(1, 0x10, 0x20).event(5, 1, 1, "hello").finish());
  EXPECT_EQ(trace.error, "");
  EXPECT_TRUE(trace.finished);
  EXPECT_EQ(trace.info.start_unix_ns, 1'704'067'201'500'000'000);
  EXPECT_EQ(trace.info.pid, 42U);
  EXPECT_EQ(trace.types.at("Shop/7").name, "Sold");
  EXPECT_EQ(trace.first_ns.at("Shop/7"), 250 * kMillisecond);
  EXPECT_THAT(trace.payloads, ElementsAre("hello"));
  EXPECT_THAT(trace.last_stack, ElementsAre(0x10, 0x20));
}

TEST(Nettrace, CountsLostEvents) {
  EXPECT_EQ(Parsed(Writer().event(5, 1).event(6, 3).event(5, 5).finish()).lost, 5U);
  EXPECT_EQ(Parsed(Writer().event(5, 1).sequence_point(5, 4).event(5, 5).finish()).lost, 3U);
  EXPECT_EQ(Parsed(Writer().event(5, 1).event(5, 2).sequence_point(5, 1).event(5, 3).finish()).lost, 0U);
  EXPECT_EQ(Parsed(Writer().event(5, 1).event(5, 2).event(5, 1).event(5, 2).finish()).lost, 0U);
}

TEST(Nettrace, NamesWhatItRefuses) {
  EXPECT_THAT(Parsed(Writer().stack(1, 1, 2).sequence_point(5, 0).event(5, 1, 1).finish()).error,
              HasSubstr("unknown stack at offset"));
  EXPECT_EQ(Parsed("GIF89a").error, "no nettrace header at offset 0");
  EXPECT_THAT(Parsed("Nettrace" + packed(0, 7, 0, 0, 0, 0)).error, HasSubstr("version 7"));
  std::string huge = Writer().event(5, 1).finish();
  huge.replace(huge.find("EventBlock") + 11, 4, packed(1 << 30));
  EXPECT_THAT(Parsed(huge).error, HasSubstr("claims 1.0 GiB"));
}

TEST(Nettrace, PiecesCutsAndDamage) {
  testing::for_seeds(1000, [](testing::Random& random) {
    Writer writer;
    std::vector<std::string> payloads(random.below(6));
    uint32_t sequence = 0;
    for (std::string& payload : payloads) {
      payload = random.bytes(40);
      writer.stack(1, 1, 2).event(5, ++sequence, 1, payload);
      if (random.one_in(2)) writer.sequence_point(5, sequence);
    }
    const std::string bytes = writer.finish();
    const Parsed whole(bytes, 1 + random.below(90));
    EXPECT_TRUE(whole.finished);
    EXPECT_EQ(whole.payloads, payloads);

    const Parsed cut(bytes.substr(0, random.below(bytes.size())), 1 + random.below(90));
    EXPECT_EQ(cut.error, "");
    EXPECT_FALSE(cut.finished);
    payloads.resize(cut.payloads.size());
    EXPECT_EQ(cut.payloads, payloads);

    const std::string damaged = random.damaged(bytes);
    const Parsed at_once(damaged);
    EXPECT_TRUE(at_once.error.empty() || at_once.error.contains("at offset")) << at_once.error;
    EXPECT_EQ(Parsed(damaged, 1).error, at_once.error);
  });
}

using NettraceCorpus = testing::CorpusTest;

TEST_F(NettraceCorpus, EveryFileHasItsKnownNumberOfEvents) {
  const std::map<std::string, size_t> expected = {
      {"perfview/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace.zip", 105540},
      {"perfview/eventpipe-dotnetcore5.0-win-x64-arraytypes.nettrace.zip", 1970},
      {"perfview/eventpipe-dotnetcore6.0-win-x64-executioncheckpoints.nettrace.zip", 3},
      {"perfview/HeartRateMonitor.10068.nettrace.zip", 114565},
      {"perfview/mixed_managed_external_samples.nettrace.zip", 32247},
      {"perfview/only_managed_samples.nettrace.zip", 37603},
      {"dotnetdiag/dotnet-5.0-SampleProfiler-single-thread.golden.nettrace", 27951},
      {"filtrace/alloc.nettrace", 3783},
      {"filtrace/contention.nettrace", 5206},
      {"filtrace/exceptions.nettrace", 12744},
      {"filtrace/jit.nettrace", 5906},
      {"filtrace/threadpool.nettrace", 27656}};
  for (const auto& [name, count] : expected) {
    SCOPED_TRACE(name);
    const Parsed trace(corpus_file(name));
    EXPECT_EQ(trace.error, "");
    EXPECT_TRUE(trace.finished);
    EXPECT_EQ(trace.payloads.size(), count);
    EXPECT_EQ(trace.lost, 0U);
  }
}

TEST_F(NettraceCorpus, AgreesWithTraceEventsBaseline) {
  const std::string stem = "perfview/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace";
  const Parsed trace(corpus_file(stem + ".zip"));
  const std::string baseline = corpus_file(stem + ".baseline.txt");
  for (const auto& [key, name] : std::map<std::string, std::string>{
           {"Microsoft-DotNETCore-SampleProfiler/0", "Thread/Sample"},
           {"Microsoft-Windows-DotNETRuntime/1", "GC/Start"},
           {"Microsoft-Windows-DotNETRuntime/10", "GC/AllocationTick"},
           {"Microsoft-Windows-DotNETRuntime/143", "Method/LoadVerbose"},
           {"Microsoft-Windows-DotNETRuntime/159", "Method/R2RGetEntryPoint"}}) {
    const std::string start = fmt::format("/{}, {}, <Event MSec=", name, trace.counts.at(key));
    const size_t at = baseline.find(start);
    ASSERT_NE(at, std::string::npos) << start;
    EXPECT_NEAR(std::stod(baseline.substr(baseline.find('"', at) + 1, 16)), trace.first_ns.at(key) / 1e6,
                1e-4);
  }
}

TEST_F(NettraceCorpus, ReadsFieldListsWithArrays) {
  const Parsed trace(corpus_file("perfview/eventpipe-dotnetcore5.0-win-x64-arraytypes.nettrace.zip"));
  EXPECT_EQ(trace.types.at("Microsoft-DotNETCore-EventPipe/1").fields.at(0).name, "CommandLine");
  size_t arrays = 0;
  for (const auto& [key, type] : trace.types)
    for (const Field& field : type.fields)
      arrays += field.type == FieldType::array && field.element_type != FieldType::none;
  EXPECT_GT(arrays, 0U);
}

}  // namespace
}  // namespace hotprobe::dotnet::nettrace
