#include <algorithm>

#include "base/bytes.h"
#include "dotnet/mono/call_profile.h"
#include "dotnet/mono/call_tracer.h"
#include "dotnet/mono/callspec.h"
#include "dotnet/mono/extensions.h"
#include "dotnet/mono/load_times.h"

namespace hotprobe::dotnet::mono {
namespace {

constexpr uint32_t kInManagedCode = 2;
constexpr size_t kMaxSampledAddresses = 1 << 18;

// The builder is not known until the first event.
class LateSink : public profile::CallSink {
 public:
  std::optional<CallProfile> calls;

  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override {
    if (calls) calls->enter(lane, call, arguments);
  }
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override {
    if (calls) calls->leave(lane, call, end);
  }
  void close(const profile::Lane& lane) override {
    if (calls) calls->close(lane);
  }
};

class MethodEvents : public events::Extension {
 public:
  explicit MethodEvents(uint64_t asked) : asked_(asked) {}

  void survey(const nettrace::Event& event) override {
    has_samples_ = has_samples_ || event.type->provider == events::kSamplerProvider;
    has_allocations_ = has_allocations_ || (static_cast<EventId>(event.type->id) == EventId::allocation &&
                                            event.type->provider == kProfilerProvider);
    tracer_.survey(event);
    loads_.survey(event);
  }

  void on_event(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) override {
    if (event.type->provider == kProfilerProvider) loads_.add(event, time_ns, destination);
    if (has_samples_) {
      // Of a live stream, the runtime may not be known yet.
      const bool may_be_mono = is_mono() || tracer_.methods().runtime_major() == 0;
      if (may_be_mono && event.type->provider == events::kSamplerProvider) count_sample(event);
    } else if (tracer_.saw_calls()) {
      if (!sink_.calls) start_calls(destination);
      thread_.thread = event.thread;
      thread_.process = event.process;
      tracer_.on_event(event, time_ns);
    }
  }

  void on_loss() override {
    loads_.on_loss();
    if (sink_.calls) tracer_.on_loss(std::nullopt, 0);
  }

  void flush(int64_t /*settled_ns*/, bool last, events::Destination& destination) override {
    profile::RecordingBuilder& builder = destination.builder();
    loads_.flush(tracer_.methods(), builder);
    if (sink_.calls) {
      if (last) tracer_.finish();
      sink_.calls->flush();
      builder.chunk().engine = profile::kExactCallsEngine;
      std::vector<profile::Event>& events = builder.chunk().events;
      if (std::ranges::count(events, profile::Event::wall) == 0)
        events.insert(events.begin(), profile::Event::wall);
    }
    if (!last) return;
    for (std::string& note : closing_notes(destination.code())) builder.add_note(std::move(note));
  }

 private:
  bool is_mono() const { return tracer_.methods().is_mono() || tracer_.saw_provider(); }

  void start_calls(events::Destination& destination) {
    tracer_.on_start(destination.info());
    sink_.calls.emplace(destination.builder()).current_thread = [this, &destination](int64_t time_ns) {
      return destination.thread_of(thread_, time_ns);
    };
  }

  void count_sample(const nettrace::Event& event) {
    if (ByteReader(event.payload).read<uint32_t>() != kInManagedCode) return;
    ++samples_;
    for (const uint64_t address : event.stack) {
      if (sampled_.size() >= kMaxSampledAddresses && !sampled_.contains(address)) continue;
      Sampled& sampled = sampled_[address];
      sampled.count += std::exchange(sampled.last_sample, samples_) == samples_ ? 0 : 1;
    }
  }

  std::string hot_callspec(const CodeMap& table) const {
    std::map<uint64_t, HotMethod> by_id;
    for (const auto& [address, sampled] : sampled_) {
      const Code* code = table.find(address, kForEver - 1);
      if (code == nullptr || !code->module) continue;
      const HotMethod named{code->type_name, code->method_name, std::string(code->module->assembly_name())};
      by_id.try_emplace(code->method_id, named).first->second.share +=
          static_cast<double>(sampled.count) / static_cast<double>(samples_);
    }
    std::vector<HotMethod> methods;
    methods.reserve(by_id.size());
    for (auto& [id, method] : by_id) methods.push_back(std::move(method));
    return suggest_callspec(std::move(methods));
  }

  std::vector<std::string> closing_notes(const CodeMap& code) const {
    std::vector<std::string> notes;
    if (sink_.calls) {
      notes = tracer_.notes();
      std::ranges::move(sink_.calls->notes(), std::back_inserter(notes));
    } else if (tracer_.saw_calls()) {
      notes.emplace_back("the trace has calls too, which `hotprobe trace FILE` shows");
    } else if (const std::string callspec = is_mono() ? hot_callspec(code) : ""; !callspec.empty()) {
      const int major = tracer_.methods().runtime_major();
      const std::string hazard = major == 0 ? "" : callspec_hazard(major);
      notes.push_back(
          fmt::format("to time each call on the hot path: hotprobe trace TARGET --callspec '{}'{}{}",
                      callspec, hazard.empty() ? "" : "; but ", hazard));
    }
    const bool silent = (asked_ & keyword::kAllocations) != 0 ? !has_allocations_ : !tracer_.saw_provider();
    if (asked_ != 0 && silent && is_mono()) {
      notes.push_back(
          "MonoVM tells of allocations, collections and load times only if the app started with "
          "MONO_DIAGNOSTICS=" +
          diagnostics_value(asked_));
    }
    return notes;
  }

  struct Sampled {
    uint64_t count = 0;
    uint64_t last_sample = 0;  // so that recursion counts once
  };

  uint64_t asked_;
  profile::CallNames names_;
  LateSink sink_;
  CallTracer tracer_{{}, names_, sink_};
  nettrace::Event thread_;  // holds only the thread of the current event
  LoadTimes loads_;
  bool has_allocations_ = false;
  bool has_samples_ = false;  // they are wall time too, so the calls would count it twice
  uint64_t samples_ = 0;
  std::unordered_map<uint64_t, Sampled> sampled_;  // by address
};

}  // namespace

std::unique_ptr<events::Extension> make_method_events(uint64_t asked) {
  return std::make_unique<MethodEvents>(asked);
}

}  // namespace hotprobe::dotnet::mono
