#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "dotnet/events/runtime_extensions.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::events {
namespace {

using namespace profile;

enum GcEventId : uint8_t { kGcStart = 1, kGcEnd = 2, kRestartEnd = 3, kHeapStats = 4, kSuspendBegin = 9 };

constexpr uint32_t kSuspendedForGc = 1;
constexpr uint32_t kSuspendedForGcPreparation = 6;
constexpr uint32_t kBackground = 1;
constexpr size_t kMaxMarks = 1 << 18;
constexpr size_t kMaxOpen = 1024;

constexpr std::array kKinds{"blocking", "background", "foreground"};
constexpr std::array kReasons{"small allocation",
                              "induced",
                              "low memory",
                              "empty",
                              kLargeAllocationReason,
                              "out of space, small heap",
                              "out of space, large heap",
                              "induced, not forced",
                              "internal",
                              "induced, low memory",
                              "induced, compacting",
                              "low memory on the host",
                              "provisional full",
                              "low memory on the host, blocking"};

std::string name_in(std::span<const char* const> names, uint32_t value) {
  return value < names.size() ? names[value] : "unknown " + std::to_string(value);
}

// One collection involves several threads, whose events come in no order. So they are sorted first.
class GcEvents : public Extension {
 public:
  void on_event(const nettrace::Event& event, int64_t time_ns, Destination& destination) override {
    if (event.type->id > kSuspendBegin) return;
    ByteReader reader(event.payload);
    Mark mark{.time_ns = time_ns, .id = static_cast<uint8_t>(event.type->id)};
    switch (event.type->id) {
      case kSuspendBegin:
        return note_suspension(event.thread, reader.read<uint32_t>(), time_ns);
      case kRestartEnd: {
        const auto begun = suspensions_.extract(event.thread);
        if (!begun) return;
        mark.pause_start_ns = begun.mapped();
        break;
      }
      case kGcStart:
        mark.collection = reader.read<Identity>();
        break;
      case kGcEnd:
        mark.collection.number = reader.read<uint32_t>();
        break;
      case kHeapStats:
        read_heap_stats(reader, event.type->version, mark);
        break;
      default:
        return;
    }
    if (reader.ok()) marks_.push_back(mark);
    if (marks_.size() > kMaxMarks) flush(kForEver, false, destination);
  }

  void on_loss() override { suspensions_.clear(); }

  void flush(int64_t settled_ns, bool last, Destination& destination) override {
    std::ranges::stable_sort(marks_, {}, &Mark::time_ns);
    const auto unsettled =
        last ? marks_.end() : std::ranges::upper_bound(marks_, settled_ns, {}, &Mark::time_ns);
    for (const Mark& mark : std::span(marks_.begin(), unsettled)) apply(mark, destination.builder());
    marks_.erase(marks_.begin(), unsettled);
    if (!last) return;
    write_ended(destination.builder(), {});
    for (auto& [number, collection] : std::exchange(open_, {})) {
      ended_ = collection;
      ended_->end_ns = std::max(settled_ns, collection.start_ns);
      write_ended(destination.builder(), {});
    }
  }

 private:
  // As in the event.
  struct Identity {
    uint32_t number = 0;
    uint32_t generation = 0;
    uint32_t reason = 0;
    uint32_t kind = 0;
  };
  struct Mark {
    int64_t time_ns = 0;
    uint8_t id = 0;
    Identity collection;
    int64_t pause_start_ns = 0;
    uint64_t heap_bytes = 0;
    uint64_t promoted_bytes = 0;
  };
  struct Collection {
    Identity identity;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
  };

  // The sampler suspends the runtime too, with another reason.
  void note_suspension(uint64_t thread, uint32_t reason, int64_t time_ns) {
    if ((reason == kSuspendedForGc || reason == kSuspendedForGcPreparation) &&
        suspensions_.size() < kMaxOpen) {
      suspensions_[thread] = time_ns;
    } else {
      suspensions_.erase(thread);
    }
  }

  static void read_heap_stats(ByteReader& reader, uint32_t version, Mark& mark) {
    const auto add_generation = [&] {
      mark.heap_bytes += reader.read<uint64_t>();
      mark.promoted_bytes += reader.read<uint64_t>();
    };
    for (int generation = 0; generation < 4; ++generation) add_generation();
    if (version < 2) return;
    reader.skip(30);  // finalizers, pins and handles
    add_generation();
  }

  static Labels labels_of(const Identity& identity) {
    return {{kGcNumber, std::to_string(identity.number)},
            {kGcGeneration, std::to_string(identity.generation)},
            {kGcReason, name_in(kReasons, identity.reason)},
            {kGcKind, name_in(kKinds, identity.kind)}};
  }

  void apply(const Mark& mark, RecordingBuilder& builder) {
    if (mark.id == kRestartEnd) return write_pause(mark, builder);
    if (mark.id == kHeapStats) {
      return write_ended(builder, {{kGcHeapBytes, std::to_string(mark.heap_bytes)},
                                   {kGcPromotedBytes, std::to_string(mark.promoted_bytes)}});
    }
    write_ended(builder, {});
    if (mark.id == kGcStart) {
      if (open_.size() >= kMaxOpen) open_.erase(open_.begin());
      latest_ = open_[mark.collection.number] = {mark.collection, mark.time_ns};
      if (mark.collection.kind == kBackground) background_ = mark.collection;
    } else if (const auto ended = open_.extract(mark.collection.number)) {
      ended_ = ended.mapped();
      ended_->end_ns = mark.time_ns;
    }
  }

  // The sizes follow the end in an event of their own.
  void write_ended(RecordingBuilder& builder, Labels labels) {
    if (!ended_) return;
    labels.merge(labels_of(ended_->identity));
    builder.add_span(0, kGcSpan, ended_->start_ns, ended_->end_ns, labels);
    ended_.reset();
  }

  // A pause in which no collection starts is a later one of the background collection.
  void write_pause(const Mark& mark, RecordingBuilder& builder) {
    const int64_t start_ns = std::min(std::max(mark.pause_start_ns, last_pause_end_ns_), mark.time_ns);
    last_pause_end_ns_ = mark.time_ns;
    const std::optional<Identity> cause =
        latest_ && latest_->start_ns >= start_ns ? latest_->identity : background_;
    builder.add_span(0, kGcPauseSpan, start_ns, mark.time_ns,
                     cause ? labels_of(*cause) : Labels{{kGcReason, "unknown"}});
  }

  std::unordered_map<uint64_t, int64_t> suspensions_;  // by thread
  std::vector<Mark> marks_;
  std::map<uint32_t, Collection> open_;  // by number
  std::optional<Collection> latest_;
  std::optional<Collection> ended_;
  std::optional<Identity> background_;
  int64_t last_pause_end_ns_ = 0;
};

}  // namespace

std::unique_ptr<Extension> make_gc_events() {
  return std::make_unique<GcEvents>();
}

}  // namespace hotprobe::dotnet::events
