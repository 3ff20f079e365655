#include <algorithm>
#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "dotnet/events/runtime_extensions.h"
#include "dotnet/events/survey.h"
#include "dotnet/nettrace/metadata.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::events {
namespace {

enum EventId : uint32_t {
  kAllocationTick = 10,
  kExceptionThrown = 80,
  kContentionStart = 81,
  kContentionStop = 91,
  kAllocationSampled = 303
};

constexpr double kMeanSamplingBytes = 102'400;
constexpr uint32_t kLargeObjects = 1;  // the kind of heap
constexpr size_t kMaxMessageBytes = 400;
constexpr size_t kMaxWaits = 1 << 16;

class SampledEvents : public Extension {
 public:
  explicit SampledEvents(const Wanted& wanted) : wanted_(wanted) {}

  void on_event(const nettrace::Event& event, int64_t time_ns, Destination& destination) override {
    const uint32_t id = event.type->id;
    if (wanted_.alloc && id == kAllocationTick) add_tick(event, time_ns, destination);
    if (wanted_.alloc && id == kAllocationSampled) add_sampled_object(event, time_ns, destination);
    if (wanted_.lock && id == kContentionStart) start_wait(event, time_ns);
    if (wanted_.lock && id == kContentionStop) end_wait(event, time_ns, destination);
    if (wanted_.throws && id == kExceptionThrown) ++throws_;
    if (wanted_.exception && id == kExceptionThrown) {
      ByteReader reader(event.payload);
      destination.add_sample(profile::Event::exception, event, time_ns, 1,
                             destination.type_named(nettrace::read_text(reader)));
      if (wanted_.messages)
        destination.label_sample(profile::kMessageLabel,
                                 valid_utf8(nettrace::read_text(reader).substr(0, kMaxMessageBytes)));
    }
  }

  void on_loss() override { waits_.clear(); }

  // A deadlock never ends, and is the wait that matters most. So each chunk gets its part of an open wait.
  void flush(int64_t settled_ns, bool last, Destination& destination) override {
    for (auto& [thread, wait] : waits_) {
      if (settled_ns - wait.start_ns > wait.written_ns)
        write_wait(thread, wait, settled_ns - wait.start_ns, destination);
    }
    if (last) waits_.clear();
    if (throws_ > 0) {
      destination.builder().chunk().counters.push_back(
          {unix_ns(), std::string(profile::kThrowsCounter), static_cast<double>(std::exchange(throws_, 0))});
    }
  }

 private:
  struct Wait {
    int64_t start_ns = 0;
    uint32_t process = 0;
    std::vector<uint64_t> stack;
    int64_t written_ns = 0;
  };

  // One event stands for all that was allocated since the one before.
  static void add_tick(const nettrace::Event& event, int64_t time_ns, Destination& destination) {
    ByteReader reader(event.payload);
    uint64_t bytes = reader.read<uint32_t>();
    const auto heap = reader.read<uint32_t>();
    std::string type;
    if (event.type->version >= 2) {
      reader.skip(2);  // runtime instance
      bytes = reader.read<uint64_t>();
      reader.skip(destination.info().pointer_size);
      type = nettrace::read_text(reader);
    }
    if (!reader.ok()) return;
    destination.add_sample(profile::Event::alloc, event, time_ns, static_cast<int64_t>(bytes),
                           destination.type_named(type));
    if (heap == kLargeObjects) destination.label_sample(profile::kHeapLabel, profile::kLargeObjectHeap);
  }

  // Each byte is picked with the same chance, so an object counts as its size over its chance of being
  // picked.
  static void add_sampled_object(const nettrace::Event& event, int64_t time_ns, Destination& destination) {
    const uint32_t pointer_size = destination.info().pointer_size;
    ByteReader reader(event.payload);
    const auto heap = reader.read<uint32_t>();
    reader.skip(2 + pointer_size);
    const std::string type = nettrace::read_text(reader);
    reader.skip(pointer_size);
    const auto size =
        static_cast<double>(std::clamp<uint64_t>(reader.read<uint64_t>(), 1, uint64_t{1} << 48));
    if (!reader.ok()) return;
    destination.add_sample(profile::Event::alloc, event, time_ns,
                           std::llround(size / -std::expm1(-size / kMeanSamplingBytes)),
                           destination.type_named(type));
    if (heap == kLargeObjects) destination.label_sample(profile::kHeapLabel, profile::kLargeObjectHeap);
  }

  void start_wait(const nettrace::Event& event, int64_t time_ns) {
    if (waits_.size() >= kMaxWaits) return;
    const auto stack = event.stack.first(std::min(event.stack.size(), kMaxRuntimeFrames));
    waits_[event.thread] = {time_ns, event.process, {stack.begin(), stack.end()}};
  }

  void end_wait(const nettrace::Event& event, int64_t time_ns, Destination& destination) {
    ByteReader reader(event.payload);
    reader.skip(3);
    const auto stated_ns = reader.read<double>();  // MonoVM and old runtimes give none
    const bool is_stated = stated_ns > 0 && stated_ns < 1e17;
    if (const auto started = waits_.extract(event.thread)) {
      Wait& wait = started.mapped();
      write_wait(event.thread, wait, is_stated ? std::llround(stated_ns) : time_ns - wait.start_ns,
                 destination);
    } else if (is_stated) {
      // It began before the session, and only the part within it counts.
      const int64_t wait_ns =
          std::clamp<int64_t>(destination.info().ns_since_start(event.ticks), 0, std::llround(stated_ns));
      destination.add_sample(profile::Event::lock, event, time_ns - wait_ns, wait_ns, kNoType);
    }
  }

  // The part of its first `wait_ns` that no earlier chunk has.
  static void write_wait(uint64_t thread, Wait& wait, int64_t wait_ns, Destination& destination) {
    static const nettrace::EventType kType;
    destination.add_sample(profile::Event::lock,
                           {.type = &kType, .thread = thread, .process = wait.process, .stack = wait.stack},
                           wait.start_ns + wait.written_ns, wait_ns - wait.written_ns, kNoType);
    wait.written_ns = wait_ns;
  }

  Wanted wanted_;
  uint64_t throws_ = 0;             // since the last flush
  std::map<uint64_t, Wait> waits_;  // by thread
};

}  // namespace

std::unique_ptr<Extension> make_sampled_events(const Wanted& wanted) {
  return std::make_unique<SampledEvents>(wanted);
}

}  // namespace hotprobe::dotnet::events
