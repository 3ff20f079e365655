#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/events/runtime_extensions.h"
#include "dotnet/nettrace/metadata.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::events {
namespace {

using namespace profile;
using nettrace::read_text;

enum StartupEventId : uint32_t {
  kTypeLoadStart = 73,
  kTypeLoadStop = 74,
  kNamelessMethodLoad = 141,
  kMethodCompiled = 143,
  kJittingStarted = 145,
  kAssemblyLoad = 154
};

constexpr uint32_t kJittedFlag = 0x8;
constexpr std::array kTiers{"",
                            "unoptimised",
                            "optimised",
                            "tier 0",
                            "tier 1",
                            "on-stack replacement",
                            "tier 0, instrumented",
                            "tier 1, instrumented"};

struct Begun {
  uint64_t id = 0;
  int64_t start_ns = 0;
  uint32_t il_bytes = 0;
};

// What each thread is in the middle of. A start may never get its end, as when a compilation fails.
class Nesting {
 public:
  void push(uint64_t thread, const Begun& begun) {
    constexpr size_t kDeepest = 256;
    constexpr size_t kMaxThreads = 4096;
    if (open_.size() >= kMaxThreads) open_.clear();
    std::vector<Begun>& open = open_[thread];
    if (open.size() >= kDeepest) open.erase(open.begin());
    open.push_back(begun);
  }

  std::optional<Begun> pop(uint64_t thread, uint64_t id) {
    const auto entry = open_.find(thread);
    if (entry == open_.end()) return std::nullopt;
    std::vector<Begun>& open = entry->second;
    const auto found = std::ranges::find(open.rbegin(), open.rend(), id, &Begun::id);
    if (found == open.rend()) return std::nullopt;
    const Begun begun = *found;
    open.erase(std::prev(found.base()), open.end());
    if (open.empty()) open_.erase(entry);
    return begun;
  }

  void clear() { open_.clear(); }

 private:
  std::map<uint64_t, std::vector<Begun>> open_;
};

class StartupEvents : public Extension {
 public:
  explicit StartupEvents(const Wanted& wanted) : wanted_(wanted) {}

  void on_event(const nettrace::Event& event, int64_t time_ns, Destination& destination) override {
    const uint32_t id = event.type->id;
    ByteReader reader(event.payload);
    if (wanted_.jit && id == kJittingStarted) {
      const auto method = reader.read<uint64_t>();
      reader.skip(12);  // module and token
      compiling_.push(event.thread, {method, time_ns, reader.read<uint32_t>()});
    } else if (wanted_.jit && (id == kMethodCompiled || id == kNamelessMethodLoad)) {
      add_method(event, time_ns, destination);
    } else if (wanted_.loads && id == kTypeLoadStart) {
      loading_.push(event.thread, {reader.read<uint32_t>(), time_ns});
    } else if (wanted_.loads && id == kTypeLoadStop) {
      const auto begun = loading_.pop(event.thread, reader.read<uint32_t>());
      reader.skip(12);  // runtime instance, level and type
      add_span(event, read_text(reader), begun ? begun->start_ns : time_ns, time_ns,
               {{kActivity, std::string(kTypeActivity)}}, destination);
    } else if (wanted_.loads && id == kAssemblyLoad) {
      reader.skip(event.type->version == 0 ? 20 : 28);
      const std::string full_name = read_text(reader);
      add_span(event, split(full_name, ',').front(), time_ns, time_ns,
               {{kActivity, std::string(kAssemblyActivity)}}, destination);
    }
  }

  void on_loss() override {
    compiling_.clear();
    loading_.clear();
  }

 private:
  static void add_span(const nettrace::Event& event, std::string_view name, int64_t start_ns, int64_t end_ns,
                       const Labels& attributes, Destination& destination) {
    if (name.empty()) name = "[unknown]";
    destination.builder().add_span(destination.thread_of(event, start_ns), name, std::min(start_ns, end_ns),
                                   end_ns, attributes);
  }

  void add_method(const nettrace::Event& event, int64_t time_ns, Destination& destination) {
    ByteReader reader(event.payload);
    const auto [method, module, address] = reader.read<std::array<uint64_t, 3>>();
    const auto [size, token, flags] = reader.read<std::array<uint32_t, 3>>();
    const std::optional<Begun> begun = compiling_.pop(event.thread, method);
    if (!reader.ok() || (!begun && (flags & kJittedFlag) == 0)) return;  // precompiled code is announced too

    Labels attributes{{kActivity, std::string(kJitActivity)}, {kJitCodeBytes, std::to_string(size)}};
    if (begun) attributes[kJitIlBytes] = std::to_string(begun->il_bytes);
    if (const uint32_t tier = flags >> 7 & 7; tier != 0) attributes[kJitTier] = kTiers[tier];
    const Code* code = destination.code().find(address, time_ns);
    add_span(event, code != nullptr ? code->frame().name() : "", begun ? begun->start_ns : time_ns, time_ns,
             attributes, destination);
  }

  Wanted wanted_;
  Nesting compiling_;
  Nesting loading_;
};

}  // namespace

std::unique_ptr<Extension> make_startup_events(const Wanted& wanted) {
  return std::make_unique<StartupEvents>(wanted);
}

}  // namespace hotprobe::dotnet::events
