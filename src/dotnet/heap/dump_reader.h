// Finds the heap dumps in a stream of events: those of the runtime provider, from CoreCLR or MonoVM, and
// those of MonoVM's own provider.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "base/bytes.h"
#include "dotnet/heap/walk.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::heap {

constexpr std::string_view kRuntimeProvider = "Microsoft-Windows-DotNETRuntime";
constexpr std::string_view kMonoProvider = "Microsoft-DotNETRuntimeMonoProfiler";

struct DumpInfo {
  int number = 0;  // from 1
  int64_t unix_ns = 0;
  int64_t since_start_ns = 0;
  int64_t duration_ns = 0;  // of its collection and walk, as far as the stream has them
  int64_t objects = 0;
  int64_t bytes = 0;
  std::string problem;  // why it is not whole
  bool lost_events = false;
};

class DumpReader : public nettrace::Handler {
 public:
  // It keeps the objects of these dumps, and of the latest whole one if 0 is among them.
  explicit DumpReader(std::set<int> wanted) : wanted_(std::move(wanted)) {}

  void on_start(const nettrace::TraceInfo& info) override { info_ = info; }
  void on_event(const nettrace::Event& event) override;
  void on_loss(int64_t ticks, uint64_t count) override { losses_[ticks] += count; }
  void on_sequence_point(int64_t ticks) override { sequence_points_.insert(ticks); }

  // While the stream runs.
  bool has_begun() const { return !dumps_.empty(); }
  bool has_ended_dump() const;
  int64_t objects_so_far() const { return objects_; }

  std::vector<DumpInfo> list() const;
  // Once for each wanted dump. Fails unless it is whole.
  Result<Graph> take(int number);

 private:
  struct Dump {
    bool from_mono = false;
    uint64_t thread = 0;
    int64_t first_ticks = 0;
    int64_t last_ticks = 0;
    bool stopped = false;  // by Mono's own event
    int64_t objects = 0;
    int64_t bytes = 0;
    std::array<uint32_t, 4> next_index{};  // of each kind of numbered event
    std::string problem;
    std::unique_ptr<Walk> walk;  // null if it is not wanted
  };
  struct Interval {
    int64_t start_ticks = 0;
    int64_t end_ticks = INT64_MAX;
  };
  struct RootRange {
    uint64_t size = 0;
    Walk::Root root;
  };

  // In runtime_dump_events.cpp.
  void on_runtime_event(const nettrace::Event& event);
  void add_collection(const nettrace::Event& event);
  void add_types(const nettrace::Event& event);
  void add_bulk(const nettrace::Event& event);
  void add_statics(const nettrace::Event& event);
  Dump& runtime_dump(const nettrace::Event& event, bool starts_anew);

  // In mono_dump_events.cpp.
  void on_mono_event(const nettrace::Event& event);
  void add_mono_object(const nettrace::Event& event, Dump& dump);
  void add_mono_roots(const nettrace::Event& event, Dump& dump);
  void add_mono_root_range(const nettrace::Event& event);

  void add_module(const nettrace::Event& event);
  void begin_dump(const nettrace::Event& event, bool from_mono);
  void count_object(Dump& dump, uint64_t size);
  Interval interval_of(const Dump& dump) const;
  DumpInfo describe(size_t index) const;
  uint64_t read_pointer(ByteReader& payload) const {
    return info_.pointer_size == 4 ? payload.read<uint32_t>() : payload.read<uint64_t>();
  }

  std::set<int> wanted_;
  nettrace::TraceInfo info_;
  std::vector<Dump> dumps_;
  size_t oldest_kept_ = 0;
  int64_t objects_ = 0;
  std::map<int64_t, uint64_t> losses_;
  std::set<int64_t> sequence_points_;
  Names names_;

  // Blocking collections of the whole heap. With server GC, other threads than the walk's report them, so
  // they can come in any order.
  std::map<int64_t, uint32_t> collection_starts_;
  std::unordered_map<uint32_t, int64_t> collection_ends_;

  std::map<uint64_t, RootRange> mono_root_ranges_;
  std::unordered_map<uint64_t, Names::Described> mono_classes_;
};

}  // namespace hotprobe::dotnet::heap
