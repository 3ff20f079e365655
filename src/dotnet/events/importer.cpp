#include "dotnet/events/importer.h"

#include <algorithm>

#include "base/clock.h"
#include "dotnet/events/runtime_extensions.h"
#include "dotnet/events/sample_queue.h"
#include "dotnet/events/stream_threads.h"
#include "dotnet/nettrace/tables_v6.h"

namespace hotprobe::dotnet::events {
namespace {

using profile::Event;
using profile::ThreadState;

constexpr size_t kMaxWaiting = 2 << 20;
constexpr size_t kMaxTypes = 1 << 18;
constexpr size_t kLongestTypeName = 1024;
constexpr int64_t kHeaviestSample = SampleQueue::kHeaviestSample;
constexpr int64_t kLongestTickNs = 10 * kSecond;  // a collection holds the sampler up too
constexpr TypeKey kUnknownType = 1;

}  // namespace

class Importer::State : public Destination {
 public:
  State(profile::RecordingBuilder& builder, CodeMap& code, ImportOptions options)
      : builder_(builder),
        code_(code),
        options_(std::move(options)),
        code_events_(code),
        queue_(builder, code, options_.survey),
        threads_(builder, options_.survey, options_.shares_threads) {
    const Wanted& wanted = options_.wanted;
    built_in_.push_back(make_sampled_events(wanted));
    built_in_.push_back(make_startup_events(wanted));
    if (wanted.gc) built_in_.push_back(make_gc_events());
    if (!is_live()) return;
    if (wanted.samples) declare(Event::wall);
    if (wanted.alloc) declare(Event::alloc);
    if (wanted.lock) declare(Event::lock);
    if (wanted.exception) declare(Event::exception);
  }

  const nettrace::TraceInfo& info() const override { return info_; }
  const CodeMap& code() const override { return code_; }
  profile::RecordingBuilder& builder() override { return builder_; }

  profile::RecordingBuilder::ThreadKey thread_of(const nettrace::Event& event, int64_t time_ns) override {
    return threads_.find(event.process, event.thread, time_ns).key;
  }

  TypeKey type_named(std::string_view name) override {
    name = name.substr(0, kLongestTypeName);
    if (const auto known = types_by_name_.find(name); known != types_by_name_.end()) return known->second;
    if (type_names_.size() >= kMaxTypes) return kUnknownType;
    type_names_.emplace_back(name);
    return types_by_name_[type_names_.back()] = type_names_.size() - 1;
  }

  TypeKey type_with_id(uint64_t id) override {
    if (const auto known = types_by_id_.find(id); known != types_by_id_.end()) return known->second;
    if (type_names_.size() >= kMaxTypes) return kUnknownType;
    type_names_.emplace_back();
    return types_by_id_[id] = type_names_.size() - 1;
  }

  void name_type(uint64_t id, std::string_view name) override {
    if (const TypeKey key = type_with_id(id); key != kUnknownType)
      type_names_[key] = name.substr(0, kLongestTypeName);
  }

  void add_sample(Event kind, const nettrace::Event& event, int64_t time_ns, int64_t weight,
                  TypeKey type) override {
    has_new_sample_ = has_room(time_ns);
    if (!has_new_sample_) return;
    declare(kind);
    const ThreadState state = kind == Event::cpu    ? ThreadState::running
                              : kind == Event::wall ? ThreadState::waiting
                                                    : ThreadState::unknown;
    queue_.entries().push_back({{.time_ns = time_ns,
                                 .weight = std::clamp<int64_t>(weight, 0, kHeaviestSample),
                                 .stack = queue_.keep_stack(event),
                                 .event = kind,
                                 .state = state},
                                thread_of(event, time_ns),
                                type});
    if (kind == Event::exception && event.type->provider == kRuntimeProvider)
      queue_.entries().back().thrown = Throw::read(event.payload, info_.pointer_size);
  }

  void label_sample(const char* name, std::string_view value) override {
    if (has_new_sample_) queue_.label_last({{name, std::string(value)}});
  }

 private:
  friend class Importer;

  bool is_live() const { return options_.survey == nullptr; }
  int64_t time_of(int64_t ticks) const { return event_time_ns(info_, start_ns_, ticks); }

  int64_t interval_ns() const {
    return info_.sampling_interval_ns == 0 ? kMillisecond
                                           : std::min<int64_t>(info_.sampling_interval_ns, kSecond);
  }

  void declare(Event kind) {
    std::vector<Event>& events = builder_.chunk().events;
    if (std::ranges::count(events, kind) == 0)
      events.insert(std::ranges::find_if(events, [&](Event other) { return other > kind; }), kind);
  }

  bool has_room(int64_t time_ns) {
    if (queue_.load() < kMaxWaiting) return true;
    builder_.add_loss("more events came than hotprobe holds between two chunks", time_ns, time_ns, 1);
    return false;
  }

  void for_each_extension(const auto& call) {
    for (const auto& extension : built_in_) call(*extension);
    for (Extension* extension : options_.extensions) call(*extension);
  }

  void add_event(const nettrace::Event& event) {
    const int64_t time_ns = time_of(event.ticks);
    const std::string& provider = event.type->provider;
    latest_ns_ = std::max(latest_ns_, time_ns);
    if (event.sorted) settled_ns_ = std::max(settled_ns_, time_ns - 1);
    quiet_ = false;
    if (is_live()) code_events_.add(event, time_ns);
    if (time_ns < kept_.from_ns || time_ns > kept_.to_ns) return;
    if (provider == kSamplerProvider) {
      if (options_.wanted.samples) add_wall_sample(event, time_ns);
    } else if (provider == kRuntimeProvider) {
      for (const auto& extension : built_in_) extension->on_event(event, time_ns, *this);
    } else if (provider == nettrace::kUniversalEventsProvider && options_.wanted.samples) {
      add_kernel_sample(event, time_ns);
    }
    for (Extension* extension : options_.extensions) {
      if (is_live()) extension->survey(event);
      extension->on_event(event, time_ns, *this);
    }
  }

  // A sample lasts until the sampler's next tick, which is often later than the interval says.
  void add_wall_sample(const nettrace::Event& event, int64_t time_ns) {
    enum Where : uint8_t { kOutsideManagedCode = 1, kInManagedCode = 2 };
    const auto where = ByteReader(event.payload).read<uint32_t>();
    if (where != kOutsideManagedCode && where != kInManagedCode)
      return builder_.add_loss("the runtime could not take them", time_ns, time_ns, 1);
    if (!has_room(time_ns)) return;
    if (tick_ == kFirstTick) declare(Event::wall);
    StreamThreads::Known& thread = threads_.find(event.process, event.thread, time_ns);
    if (thread.last_tick == tick_) ++tick_;
    const bool follows = thread.last_tick + 1 == tick_ && thread.last_tick >= first_tick_after_loss_ &&
                         time_ns - thread.covered_ns < kLongestTickNs;
    thread.last_tick = tick_;

    const ThreadState state = where == kInManagedCode ? ThreadState::running : ThreadState::waiting;
    const uint32_t stack = queue_.keep_stack(event);
    std::vector<SampleQueue::Entry>& entries = queue_.entries();
    int64_t start_ns = follows ? thread.covered_ns : std::max(time_ns, thread.covered_ns);
    if (follows && thread.last_entry < entries.size()) {
      profile::Sample& before = entries[thread.last_entry].sample;
      start_ns = std::max(time_ns, before.time_ns);
      before.weight = start_ns - before.time_ns;
      if (before.stack == stack && before.state == state && before.count < UINT16_MAX) {
        before.weight += interval_ns();
        ++before.count;
        thread.covered_ns = start_ns + interval_ns();
        return;
      }
    }
    thread.covered_ns = std::max(start_ns, time_ns + interval_ns());
    thread.last_entry = entries.size();
    entries.push_back({{.time_ns = start_ns,
                        .weight = thread.covered_ns - start_ns,
                        .stack = stack,
                        .event = Event::wall,
                        .state = state},
                       thread.key});
  }

  // The specification's example weighs a cpu sample in sampling intervals; a value too large for that is a
  // time.
  void add_kernel_sample(const nettrace::Event& event, int64_t time_ns) {
    constexpr int64_t kMaxIntervals = 1000;
    const auto value =
        static_cast<int64_t>(std::min<uint64_t>(ByteReader(event.payload).uleb128(), kHeaviestSample));
    const int64_t value_ns =
        nettrace::TraceInfo{.ticks_per_second = info_.ticks_per_second}.ns_since_start(value);
    if (event.type->name == "cpu") {
      add_sample(Event::cpu, event, time_ns, value < kMaxIntervals ? value * interval_ns() : value_ns,
                 kNoType);
    } else if (event.type->name == "cswitch") {
      const int64_t away_ns = std::min(value_ns, time_ns - start_ns_);
      add_sample(Event::wall, event, time_ns - away_ns, away_ns, kNoType);
    }
  }

  bool was_seen(const profile::Span& span) const {
    const auto holds = [&](const Period& period) {
      return span.start_ns >= period.from_ns && span.end_ns <= period.to_ns;
    };
    return (streaming_ && holds(kept_)) || std::ranges::any_of(ended_streams_, holds);
  }

  void flush(int64_t settled_ns, bool last, bool names_ready) {
    for_each_extension([&](Extension& extension) { extension.flush(settled_ns, last, *this); });
    if (options_.wanted.gc && is_live()) {
      std::erase_if(builder_.chunk().spans, [&](const profile::Span& span) {
        return span.name == profile::kGcPauseSpan && span.attributes == profile::kNoLabels && was_seen(span);
      });
    }
    ended_streams_.clear();
    if (!names_ready) return;
    queue_.flush(type_names_);
    first_entry_of_stream_ = 0;
    if (last) threads_.end_vanished(tick_);
    threads_.after_flush(latest_ns_);
  }

  struct Period {
    int64_t from_ns = kSinceEver;
    int64_t to_ns = kForEver;
  };

  static constexpr uint64_t kFirstTick = 2;  // so that a new thread, at 0, follows none

  profile::RecordingBuilder& builder_;
  CodeMap& code_;
  ImportOptions options_;
  CodeEvents code_events_;
  SampleQueue queue_;
  StreamThreads threads_;
  std::vector<std::unique_ptr<Extension>> built_in_;
  nettrace::TraceInfo info_;
  Period kept_;
  std::vector<Period> ended_streams_;  // since the last flush
  bool streaming_ = false;
  bool has_new_sample_ = false;
  size_t first_entry_of_stream_ = 0;
  int64_t start_ns_ = 0;
  int64_t latest_ns_ = 0;
  int64_t settled_ns_ = 0;
  bool quiet_ = true;           // since the last flush
  uint64_t tick_ = kFirstTick;  // a new one begins when a thread comes up again
  uint64_t first_tick_after_loss_ = kFirstTick;
  std::vector<std::string> type_names_{"", ""};
  std::map<std::string, TypeKey, std::less<>> types_by_name_;
  std::unordered_map<uint64_t, TypeKey> types_by_id_;
};

Importer::Importer(profile::RecordingBuilder& builder, CodeMap& code, ImportOptions options)
    : state_(std::make_unique<State>(builder, code, std::move(options))) {}

Importer::~Importer() = default;

void Importer::flush(bool names_ready) {
  const bool quiet = std::exchange(state_->quiet_, true);
  state_->flush(std::max(quiet ? state_->latest_ns_ : 0, state_->settled_ns_), false, names_ready);
}

void Importer::settle(int64_t time_ns) {
  state_->settled_ns_ = std::max(state_->settled_ns_, time_ns);
}

void Importer::look_up_lines() {
  state_->queue_.look_up_new_stacks();
}

void Importer::finish(int64_t end_ns) {
  state_->flush(end_ns, true, true);
}

void Importer::keep_between(int64_t from_ns, int64_t to_ns) {
  state_->kept_ = {from_ns, to_ns};
  state_->first_entry_of_stream_ = state_->queue_.entries().size();
}

void Importer::end_stream(int64_t end_ns) {
  state_->for_each_extension([&](Extension& extension) {
    extension.flush(end_ns, true, *state_);
    extension.on_loss();
  });
  state_->ended_streams_.push_back({std::max(state_->kept_.from_ns, state_->start_ns_), end_ns});
  state_->streaming_ = false;
}

void Importer::scale_last_stream(double factor) {
  for (SampleQueue::Entry& entry :
       std::span(state_->queue_.entries()).subspan(state_->first_entry_of_stream_))
    entry.scale *= factor;
}

size_t Importer::waiting() const {
  return state_->queue_.load();
}

int64_t Importer::latest_ns() const {
  return state_->latest_ns_;
}

void Importer::learn_root(const nettrace::Event& event) {
  if (event.stack.empty()) return;
  const int64_t time_ns = state_->time_of(event.ticks);
  state_->queue_.learn_root(event, state_->thread_of(event, time_ns), time_ns);
}

void Importer::on_start(const nettrace::TraceInfo& info) {
  state_->info_ = info;
  state_->streaming_ = true;
  state_->start_ns_ = state_->options_.start_ns ? state_->options_.start_ns(info) : info.start_unix_ns;
  state_->latest_ns_ = state_->settled_ns_ = state_->start_ns_;
  state_->queue_.forget_stack_keys();
}

void Importer::on_event(const nettrace::Event& event) {
  state_->add_event(event);
}

void Importer::on_thread_name(uint32_t process, uint64_t thread, std::string_view name) {
  state_->threads_.name(process, thread, name);
}

void Importer::on_sequence_point(int64_t ticks) {
  state_->settled_ns_ = std::max(state_->settled_ns_, state_->time_of(ticks));
  state_->queue_.forget_stack_keys();
}

void Importer::on_loss(int64_t ticks, uint64_t count) {
  const int64_t time_ns = state_->time_of(ticks);
  state_->builder_.add_loss("the runtime dropped events, because its buffer was full", time_ns, time_ns,
                            count);
  state_->first_tick_after_loss_ = state_->tick_ + 1;
  state_->for_each_extension([](Extension& extension) { extension.on_loss(); });
}

}  // namespace hotprobe::dotnet::events
