#include "dotnet/heap/dump_reader.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr std::string_view kRundownProvider = "Microsoft-Windows-DotNETRuntimeRundown";
constexpr uint32_t kModuleLoad = 152;
constexpr uint32_t kListedModule = 154;
constexpr size_t kMaxLossesCounted = 1000;

}  // namespace

void DumpReader::on_event(const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  if (type.provider == kMonoProvider) return on_mono_event(event);
  if (type.provider == kRuntimeProvider)
    return type.id == kModuleLoad ? add_module(event) : on_runtime_event(event);
  if (type.provider == kRundownProvider && type.id == kListedModule) add_module(event);
}

void DumpReader::add_module(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  const auto id = payload.read<uint64_t>();
  payload.skip(16);
  const std::string path = nettrace::read_text(payload);
  if (payload.ok()) names_.modules[id] = path.substr(path.find_last_of("/\\") + 1);
}

void DumpReader::begin_dump(const nettrace::Event& event, bool from_mono) {
  if (!dumps_.empty() && describe(dumps_.size() - 1).problem.empty()) {
    for (; oldest_kept_ + 1 < dumps_.size(); ++oldest_kept_)
      if (!wanted_.contains(static_cast<int>(oldest_kept_) + 1)) dumps_[oldest_kept_].walk.reset();
  }
  dumps_.push_back({from_mono, event.capturing_thread, event.ticks, event.ticks});
  if (wanted_.contains(0) || wanted_.contains(static_cast<int>(dumps_.size())))
    dumps_.back().walk = std::make_unique<Walk>();
}

void DumpReader::count_object(Dump& dump, uint64_t size) {
  ++objects_;
  ++dump.objects;
  dump.bytes += static_cast<int64_t>(std::min(size, kLargestObject));
}

DumpReader::Interval DumpReader::interval_of(const Dump& dump) const {
  if (dump.from_mono) return {dump.first_ticks, dump.stopped ? dump.last_ticks : INT64_MAX};
  auto start = collection_starts_.upper_bound(dump.first_ticks);
  if (start == collection_starts_.begin()) return {dump.first_ticks};
  const auto end = collection_ends_.find((--start)->second);
  if (end == collection_ends_.end() || end->second < dump.first_ticks) return {dump.first_ticks};
  return {start->first, end->second};
}

bool DumpReader::has_ended_dump() const {
  return !dumps_.empty() && interval_of(dumps_.back()).end_ticks != INT64_MAX;
}

DumpInfo DumpReader::describe(size_t index) const {
  const Dump& dump = dumps_[index];
  const Interval interval = interval_of(dump);
  DumpInfo info{.number = static_cast<int>(index) + 1,
                .since_start_ns = info_.ns_since_start(dump.first_ticks),
                .objects = dump.objects,
                .bytes = dump.bytes,
                .problem = dump.problem};
  const int64_t end_ticks = interval.end_ticks == INT64_MAX ? dump.last_ticks : interval.end_ticks;
  info.duration_ns = info_.ns_since_start(end_ticks) - info_.ns_since_start(interval.start_ticks);
  info.unix_ns = info_.start_unix_ns + info.since_start_ns;
  // A loss shows only where the runtime begins a new buffer, or else at the next sequence point.
  const auto point = sequence_points_.lower_bound(interval.end_ticks);
  const int64_t known_ticks = point == sequence_points_.end() ? INT64_MAX : *point;
  uint64_t lost = 0;
  auto loss = losses_.lower_bound(interval.start_ticks);
  for (size_t seen = 0; loss != losses_.end() && loss->first <= known_ticks && seen < kMaxLossesCounted;
       ++loss, ++seen)
    lost += loss->second;
  info.lost_events = lost > 0;
  if (info.lost_events) {
    info.problem = fmt::format("the runtime's buffer was full and it dropped {} events",
                               format_count(static_cast<int64_t>(lost)));
  } else if (info.problem.empty() && interval.end_ticks == INT64_MAX) {
    info.problem = "the stream stops before its end";
  } else if (info.problem.empty() && dump.objects == 0) {
    info.problem = "it has no objects";
  }
  return info;
}

std::vector<DumpInfo> DumpReader::list() const {
  std::vector<DumpInfo> infos;
  infos.reserve(dumps_.size());
  for (size_t index = 0; index < dumps_.size(); ++index) infos.push_back(describe(index));
  return infos;
}

Result<Graph> DumpReader::take(int number) {
  const auto index = static_cast<size_t>(number) - 1;
  if (index >= dumps_.size())
    return fail("there is no heap dump {}: the trace has {}", number, dumps_.size());
  if (!dumps_[index].walk) return fail("the later heap dumps are incomplete; choose --dump {}", number);
  const DumpInfo info = describe(index);
  const std::unique_ptr<Walk> walk = std::move(dumps_[index].walk);
  Result<Graph> graph = info.problem.empty() ? std::move(*walk).finish(names_) : fail("{}", info.problem);
  if (!graph)
    return fail("the heap dump is incomplete after {} objects: {}", format_count(info.objects),
                graph.error().message);
  graph->wide_pointers = info_.pointer_size == 8;
  return graph;
}

}  // namespace hotprobe::dotnet::heap
