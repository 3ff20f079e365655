#include <unordered_map>
#include <unordered_set>

#include "dotnet/mono/decode.h"
#include "dotnet/mono/extensions.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/metadata.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::mono {
namespace {

using namespace profile;

constexpr size_t kMaxTypes = 1 << 18;
constexpr size_t kLongestName = 1024;
constexpr size_t kMaxAllocatingThreads = 4096;

enum Phase : uint8_t { kStart = 0, kEnd = 5, kBeforeStop = 6, kRestarted = 9, kLocked = 10 };

class MemoryEvents : public events::Extension {
 public:
  void survey(const nettrace::Event& event) override {
    const auto id = static_cast<EventId>(event.type->id);
    if (id != EventId::vtable_loaded && id != EventId::class_loaded && id != EventId::vtable_name) return;
    if (event.type->provider != kProfilerProvider) return;
    ByteReader reader(event.payload);
    const uint64_t vtable = id == EventId::class_loaded ? 0 : reader.read<uint64_t>();
    const auto type = reader.read<uint64_t>();
    if (vtable != 0 && classes_.size() < kMaxTypes) classes_[vtable] = type;
    reader.skip(sizeof(uint64_t));
    if (id == EventId::vtable_loaded || names_.size() >= kMaxTypes) return;
    if (const std::string name = nettrace::read_text(reader); !name.empty())
      names_[type] = name.substr(0, kLongestName);
  }

  void on_event(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) override {
    const auto id = static_cast<EventId>(event.type->id);
    if (id != EventId::allocation && id != EventId::gc_phase && id != EventId::heap_dump_start) return;
    if (event.type->provider != kProfilerProvider) return;
    if (id == EventId::allocation) return add_allocation(event, time_ns, destination);
    if (id == EventId::gc_phase) return add_phase(event, time_ns, destination);
    if (const auto pause = pauses_.find(event.thread); pause != pauses_.end()) pause->second.dumps = true;
  }

  void on_loss() override { pauses_.clear(); }

  void flush(int64_t /*settled_ns*/, bool last, events::Destination& destination) override {
    std::erase_if(unnamed_, [&](uint64_t vtable) {
      const auto type = classes_.find(vtable);
      const auto name = type == classes_.end() ? names_.end() : names_.find(type->second);
      if (name != names_.end()) destination.name_type(vtable, name->second);
      return name != names_.end();
    });
    if (last && has_stackless_) {
      destination.builder().add_note(
          "some allocations have no stack: MonoVM's interpreter gives none for a plain `new`");
    }
    if (last && !unnamed_.empty()) {
      destination.builder().add_note(
          "some allocated types have no name: MonoVM names only those that are loaded during the session or "
          "are in a heap dump of it");
    }
  }

 private:
  struct Pause {
    int64_t start_ns = 0;
    bool collects = false;  // the sampler stops the world too
    bool starts = false;    // a concurrent collection has two pauses
    bool major = false;
    bool dumps = false;
  };

  void add_allocation(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) {
    ByteReader reader(event.payload);
    const auto vtable = reader.read<uint64_t>();
    read_pointer(reader, destination.info().pointer_size);
    const auto bytes = reader.read<int64_t>();
    if (!reader.ok()) return;
    has_stackless_ = has_stackless_ || event.stack.empty();
    if (allocated_.size() < kMaxTypes && allocated_.insert(vtable).second) unnamed_.insert(vtable);
    destination.add_sample(Event::alloc, event, time_ns, bytes, destination.type_with_id(vtable));
  }

  // The phases between the lock and the restart are written only afterwards, so their times mean nothing.
  void add_phase(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) {
    ByteReader reader(event.payload);
    const auto phase = reader.read<uint8_t>();
    const auto generation = reader.read<uint32_t>();
    if (!reader.ok()) return;
    if (pauses_.size() >= kMaxAllocatingThreads) pauses_.clear();
    if (phase == kBeforeStop || phase == kLocked) pauses_[event.thread] = {.start_ns = time_ns};
    const auto found = pauses_.find(event.thread);
    if (found == pauses_.end()) return;
    Pause& pause = found->second;
    if (phase == kStart || phase == kEnd) {
      pause.collects = true;
      pause.starts |= phase == kStart;
      pause.major |= generation > 0;
    } else if (phase == kRestarted) {
      if (pause.collects) add_pause(pause, std::max(time_ns, pause.start_ns), destination.builder());
      pauses_.erase(found);
    }
  }

  // MonoVM has a nursery and one old generation, which its runtime provider calls 2.
  void add_pause(const Pause& pause, int64_t end_ns, RecordingBuilder& builder) {
    collections_ += pause.starts ? 1 : 0;
    const char* reason = pause.major ? "major" : "nursery";
    const Labels attributes{{kGcNumber, std::to_string(collections_)},
                            {kGcKind, "blocking"},
                            {kGcGeneration, pause.major ? "2" : "0"},
                            {kGcReason, pause.dumps ? "heap dump" : reason}};
    builder.add_span(0, kGcPauseSpan, pause.start_ns, end_ns, attributes);
    if (pause.starts) builder.add_span(0, kGcSpan, pause.start_ns, end_ns, attributes);
  }

  std::unordered_map<uint64_t, uint64_t> classes_;   // by vtable
  std::unordered_map<uint64_t, std::string> names_;  // by class
  std::unordered_set<uint64_t> allocated_;           // vtables
  std::unordered_set<uint64_t> unnamed_;
  std::unordered_map<uint64_t, Pause> pauses_;  // by thread
  uint64_t collections_ = 0;
  bool has_stackless_ = false;
};

}  // namespace

std::unique_ptr<events::Extension> make_memory_events() {
  return std::make_unique<MemoryEvents>();
}

}  // namespace hotprobe::dotnet::mono
