#include "dotnet/mono/load_times.h"

#include <set>
#include <utility>

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/metadata.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::mono {

using namespace profile;

namespace {

constexpr uint32_t kTypeLoadStart = 73;  // these two of the runtime provider
constexpr uint32_t kJittingStarted = 145;
constexpr size_t kMaxOpen = 65536;  // what fails has no end
constexpr size_t kMaxCompilations = 1 << 20;
constexpr size_t kLongestLoadedName = 1024;

}  // namespace

void LoadTimes::survey(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  if ((id == kTypeLoadStart || id == kJittingStarted) && event.type->provider == events::kRuntimeProvider)
    (id == kJittingStarted ? runtime_tells_jit_ : runtime_tells_types_) = true;
}

void LoadTimes::add(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) {
  const auto id = static_cast<EventId>(event.type->id);
  if (id == EventId::jit_done || id == EventId::class_loaded || id == EventId::assembly_loaded)
    return add_end(event, time_ns, destination);
  if ((id == EventId::jit_begin && !runtime_tells_jit_) ||
      (id == EventId::class_loading && !runtime_tells_types_) || id == EventId::assembly_loading) {
    if (starts_.size() >= kMaxOpen) starts_.clear();
    starts_[{event.thread, ByteReader(event.payload).read<uint64_t>()}] = time_ns;
  }
}

void LoadTimes::add_end(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) {
  ByteReader reader(event.payload);
  const auto subject = reader.read<uint64_t>();
  const auto start = starts_.extract({event.thread, subject});
  if (start.empty()) return;
  const int64_t start_ns = std::min(start.mapped(), time_ns);
  const RecordingBuilder::ThreadKey thread = destination.thread_of(event, start_ns);
  const auto id = static_cast<EventId>(event.type->id);
  if (id == EventId::jit_done) {
    if (compilations_.size() < kMaxCompilations)
      compilations_.push_back({thread, subject, start_ns, time_ns});
    return;
  }
  reader.skip(sizeof(uint64_t));
  std::string name = valid_utf8(nettrace::read_text(reader).substr(0, kLongestLoadedName));
  if (name.empty()) name = "[unknown]";
  if (id == EventId::assembly_loaded) {
    name = std::string(split(name, ',').front());
    timed_assembly_ = true;
  }
  const std::string_view activity = id == EventId::assembly_loaded ? kAssemblyActivity : kTypeActivity;
  destination.builder().add_span(thread, name, start_ns, time_ns, {{kActivity, std::string(activity)}});
}

void LoadTimes::flush(const MethodTable& methods, RecordingBuilder& builder) {
  for (const Compilation& done : compilations_) {
    builder.add_span(done.thread, methods.frame(done.method).name(), done.start_ns, done.end_ns,
                     {{kActivity, std::string(kJitActivity)}});
  }
  compilations_.clear();
  if (!std::exchange(timed_assembly_, false)) return;
  // The runtime provider tells of the same loads, but not how long they took.
  const LabelSetId of_assembly = builder.intern_labels({{kActivity, std::string(kAssemblyActivity)}});
  std::set<std::string> timed;
  for (const Span& span : builder.chunk().spans)
    if (span.attributes == of_assembly && span.end_ns > span.start_ns) timed.insert(span.name);
  std::erase_if(builder.chunk().spans, [&](const Span& span) {
    return span.attributes == of_assembly && span.end_ns == span.start_ns && timed.contains(span.name);
  });
}

}  // namespace hotprobe::dotnet::mono
