#include <unordered_map>

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/extensions.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::mono {
namespace {

constexpr uint32_t kExceptionThrown = 80;  // these two of the runtime provider
constexpr uint32_t kContentionStart = 81;
constexpr size_t kLongestThreadName = 256;
constexpr size_t kMaxThreads = 4096;

class ThreadEvents : public events::Extension {
 public:
  void survey(const nettrace::Event& event) override {
    const uint32_t id = event.type->id;
    if ((id != kExceptionThrown && id != kContentionStart) ||
        event.type->provider != events::kRuntimeProvider)
      return;
    (id == kExceptionThrown ? runtime_tells_throws_ : runtime_tells_locks_) = true;
  }

  void on_event(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) override {
    if (event.type->id < static_cast<uint32_t>(EventId::exception_throw)) return;
    if (event.type->provider != kProfilerProvider) return;
    switch (static_cast<EventId>(event.type->id)) {
      case EventId::exception_throw:
        // This provider has no name for the id of its type.
        if (!runtime_tells_throws_)
          destination.add_sample(profile::Event::exception, event, time_ns, 1, events::kNoType);
        break;
      case EventId::monitor_contention:
        if (waits_.size() >= kMaxThreads) waits_.clear();
        if (!runtime_tells_locks_) waits_[event.thread] = {time_ns, {event.stack.begin(), event.stack.end()}};
        break;
      case EventId::monitor_acquired:
      case EventId::monitor_failed:
        end_wait(event, time_ns, destination);
        break;
      case EventId::thread_name:
        name_thread(event, time_ns, destination);
        break;
      default:
        break;
    }
  }

  void on_loss() override { waits_.clear(); }

 private:
  struct Wait {
    int64_t start_ns = 0;
    std::vector<uint64_t> stack;
  };

  void end_wait(nettrace::Event event, int64_t time_ns, events::Destination& destination) {
    const auto wait = waits_.extract(event.thread);
    if (wait.empty()) return;
    event.stack = wait.mapped().stack;
    event.stack_key = 0;
    const int64_t start_ns = wait.mapped().start_ns;
    destination.add_sample(profile::Event::lock, event, start_ns, time_ns - start_ns, events::kNoType);
  }

  // The thread that is named need not be the one that wrote the event.
  static void name_thread(nettrace::Event event, int64_t time_ns, events::Destination& destination) {
    ByteReader reader(event.payload);
    event.thread = reader.read<uint64_t>();
    if (!reader.ok()) return;
    profile::Thread* thread = destination.builder().find_thread(destination.thread_of(event, time_ns));
    if (thread == nullptr) return;
    if (const std::string name = nettrace::read_text(reader); !name.empty())
      thread->name = valid_utf8(name.substr(0, kLongestThreadName));
  }

  std::unordered_map<uint64_t, Wait> waits_;  // by thread
  bool runtime_tells_throws_ = false;
  bool runtime_tells_locks_ = false;
};

}  // namespace

std::unique_ptr<events::Extension> make_thread_events() {
  return std::make_unique<ThreadEvents>();
}

}  // namespace hotprobe::dotnet::mono
