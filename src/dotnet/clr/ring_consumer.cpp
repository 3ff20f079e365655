#include "dotnet/clr/ring_consumer.h"

#include <algorithm>

namespace hotprobe::dotnet::clr {
namespace {

// A writer holds up the ring for microseconds, or for as long as it is throttled; an overwritten seal for
// good.
constexpr int64_t kStuckRingNs = 3 * kSecond;
constexpr int64_t kLongestReadNs = 500 * kMillisecond;
// No counter of the probe can grow faster than this many units a nanosecond.
constexpr uint64_t kMaxCores = 4096;
constexpr uint64_t kFewFallbackSamples = 50;
constexpr size_t kMaxNamesBeforeStart = 4096;

// The two clocks are the same unless the target has a time namespace.
int64_t clock_offset(const wire::Hello& hello) {
  const int64_t ours_ns = unix_from_monotonic(0);
  const auto theirs_ns = static_cast<int64_t>(static_cast<uint64_t>(hello.unix_ns) - hello.time_ns);
  const bool plausible = theirs_ns > 0 && theirs_ns < 2 * unix_ns();
  return plausible && std::abs(theirs_ns - ours_ns) > 10 * kMillisecond ? theirs_ns : ours_ns;
}

}  // namespace

RingConsumer::RingConsumer(const SamplerTarget& target, ProbeLink& link, const wire::Hello& hello,
                           Readers readers, profile::RecordingBuilder& builder)
    : link_(link),
      builder_(builder),
      start_ns_(builder.chunk().start_ns),
      clock_offset_ns_(clock_offset(hello)),
      context_(std::move(readers.context)),
      code_(builder, std::move(readers.find_pdb)),
      samples_(target.process, builder, code_, *context_),
      pipeline_({target.process, builder, sampling::ThreadWatch::Ids::targets, hello.probe_thread},
                managed_wall_stacks(builder), builder),
      threads_to_watch_(threads_.scan(start_ns_)),
      counted_ns_(start_ns_),
      progress_ns_(start_ns_) {}

void RingConsumer::consume(int64_t give_up_before_ns) {
  read_records();
  const int64_t now_ns = unix_ns();
  if (!corrupt_) read_counters(now_ns);
  if (end_ns_ == INT64_MAX) std::ranges::copy(threads_.scan(now_ns), std::back_inserter(threads_to_watch_));
  // A sample may be old only because we were held up ourselves.
  constexpr uint64_t kLeastRounds = 50;
  pipeline_.advance(give_up_before_ns, kLeastRounds);
  if (next_forgetting_.passed()) {
    code_.forget_before(pipeline_.waiting_since_ns().value_or(now_ns) - kLongestReadNs);
    next_forgetting_ = Deadline::after(kSecond);
  }
  ask_questions(now_ns);
  if (const wire::CopyPlan* plan = context_->take_new_plan()) link_.publish(*plan);
}

void RingConsumer::finish(int64_t end_ns, bool probe_gone) {
  pipeline_.advance(INT64_MAX);
  threads_.refresh_names();
  if (goodbye_ == wire::Goodbye::Reason::lease_ended) {
    builder_.stop_observing(std::min(goodbye_ns_, end_ns));
  } else if (probe_gone) {
    threads_.end_all(end_ns);
    pipeline_.advance(INT64_MAX);
  }
}

bool RingConsumer::reaches_goodbye() {
  read_records();
  return goodbye_.has_value() || link_.page().dropped_records.load() != counters_.dropped_records;
}

void RingConsumer::read_records() {
  const uint64_t first_position = link_.ring().position();
  uint32_t type = 0;
  std::string payload;
  // Bounded, so that a target that writes without end cannot keep us here.
  const Deadline deadline = Deadline::after(kLongestReadNs);
  while (!corrupt_ && link_.ring().position() - first_position < link_.ring_bytes() && !deadline.passed()) {
    const wire::RingReader::Status status = link_.ring().read(type, payload);
    if (status == wire::RingReader::Status::empty) break;
    auto record = status == wire::RingReader::Status::record ? decode_record(type, payload) : std::nullopt;
    corrupt_ = !record;
    if (record) std::visit([this](auto& known) { this->handle(known); }, *record);
  }
  if (link_.ring().position() != first_position) progress_ns_ = unix_ns();
}

void RingConsumer::read_counters(int64_t now_ns) {
  const wire::SharedPage& page = link_.page();
  const uint64_t most = static_cast<uint64_t>(now_ns - counted_ns_ + kSecond) * kMaxCores;
  const auto growth = [&](uint64_t& seen, const std::atomic<uint64_t>& counter, uint64_t unit_ns) -> int64_t {
    const uint64_t value = counter.load(std::memory_order_relaxed);
    const uint64_t grown = value - std::exchange(seen, value);
    corrupt_ = corrupt_ || grown > most / unit_ns;
    return corrupt_ ? 0 : static_cast<int64_t>(grown);
  };
  cost_.wall_sampling_ns += growth(counters_.wall_thread_ns, page.wall_thread_ns, 1);
  cost_.naming_ns += growth(counters_.naming_thread_ns, page.naming_thread_ns, 1);
  cost_.cpu_sampling_ns += growth(counters_.handler_ns, page.handler_ns, 1);
  cost_.cpu_sampling_ns += growth(counters_.cpu_thread_ns, page.cpu_thread_ns, 1);
  growth(counters_.samples_by_fallback, page.samples_by_fallback, kMicrosecond);
  if (counters_.samples_by_fallback > kFewFallbackSamples + cpu_samples_ / 10) {
    builder_.add_note(
        "the probe's thread often got no core in time, so many cpu samples were taken on the kernel's tick; "
        "the shares of work that starts at a fixed rate can be off");
  }
  if (growth(counters_.fragile_threads, page.fragile_threads, kMicrosecond) > 0) {
    builder_.add_lasting_note(
        "a signal made a system call of a thread end early with EINTR, as the runtime's own signals can; "
        "that thread is now sampled only on the kernel's tick, which interrupts no call");
  }

  const int64_t dropped_samples = growth(counters_.dropped_samples, page.dropped_samples, kMillisecond);
  const int64_t dropped_records = growth(counters_.dropped_records, page.dropped_records, kMicrosecond);
  builder_.add_loss("the ring was full", counted_ns_, now_ns, dropped_samples);
  if (dropped_records > 0) {
    code_.forget_all();
    builder_.add_note(
        "the ring was full for a time, so some thread events, GC pauses and wall samples are missing");
  }
  if (growth(counters_.threads_without_timer, page.threads_without_timer, kMicrosecond) > 0) {
    builder_.add_lasting_note(
        "some threads got no CPU timer, so their time may read [not sampled]; the target's limit of pending "
        "signals (ulimit -i) must be at least four times its threads");
  }
  if (dropped_samples + dropped_records > 0 && now_ns - progress_ns_ > kStuckRingNs) corrupt_ = true;
  if (page.read_position.load() != link_.ring().position()) corrupt_ = true;
  counted_ns_ = now_ns;
}

void RingConsumer::ask_questions(int64_t now_ns) {
  while (!threads_to_watch_.empty() && link_.watch_thread(threads_to_watch_.back()))
    threads_to_watch_.pop_back();
  ProbeCode::Questions questions = code_.take_questions(now_ns);
  for (wire::Lookup& lookup : questions.methods) lookup.time_ns -= clock_offset_ns_;
  if (!questions.methods.empty()) link_.send(wire::CommandType::find_methods, questions.methods);
  if (!questions.il_maps.empty()) link_.send(wire::CommandType::map_il, questions.il_maps);
  if (!questions.calls.empty()) link_.send(wire::CommandType::read_calls, questions.calls);
}

int64_t RingConsumer::to_unix(int64_t probe_time_ns) const {
  return std::clamp(probe_time_ns, start_ns_ - clock_offset_ns_, unix_ns() - clock_offset_ns_) +
         clock_offset_ns_;
}

void RingConsumer::handle(const wire::Hello& /*hello*/) {
  corrupt_ = true;
}

void RingConsumer::handle(SampleRecord& record) {
  const int64_t time_ns = record.sample.time_ns = to_unix(record.sample.time_ns);
  record.sample.wall_time_ns = to_unix(record.sample.wall_time_ns);
  if (record.sample.cpu_ns > 0) ++cpu_samples_;
  context_->learn_from(record.objects);
  const auto thread = threads_.key_of(record.sample.thread, time_ns);
  if (time_ns <= end_ns_) pipeline_.push(samples_.wrap(std::move(record), thread));
}

void RingConsumer::handle(const wire::WallTick& tick) {
  const int64_t time_ns = to_unix(tick.time_ns);
  if (time_ns <= end_ns_) pipeline_.push_wall_look(time_ns, std::min<uint32_t>(tick.missed_threads, 1 << 16));
}

void RingConsumer::handle(const wire::ThreadStarted& event) {
  const int64_t time_ns = to_unix(event.time_ns);
  if (time_ns > end_ns_) return;
  threads_.started(event.thread, time_ns);
  if (auto name = names_before_start_.extract(event.managed_id))
    threads_.named(event.thread, std::move(name.mapped()));
}

void RingConsumer::handle(const wire::ThreadEnded& event) {
  const int64_t time_ns = to_unix(event.time_ns);
  names_before_start_.erase(event.managed_id);
  if (time_ns <= end_ns_ && event.exact != 0) threads_.ended(event.thread, time_ns);
}

void RingConsumer::handle(NameRecord& record) {
  if (record.name.empty()) return;
  if (record.event.thread != 0) return threads_.named(record.event.thread, std::move(record.name));
  if (names_before_start_.size() >= kMaxNamesBeforeStart)
    names_before_start_.erase(names_before_start_.begin());
  names_before_start_[record.event.managed_id] = std::move(record.name);
}

void RingConsumer::handle(const wire::GcPause& pause) {
  const int64_t start_ns = to_unix(pause.start_ns);
  const int64_t end_ns = std::min(to_unix(pause.end_ns), end_ns_);
  if (start_ns <= end_ns) builder_.add_process_span(profile::kGcPauseSpan, start_ns, end_ns);
}

void RingConsumer::handle(MethodRecord& record) {
  record.method.asked.time_ns = to_unix(record.method.asked.time_ns);
  code_.add(record);
}

void RingConsumer::handle(const IlMapRecord& record) {
  code_.add(record);
}

void RingConsumer::handle(const wire::CallCode& record) {
  code_.add(record);
}

void RingConsumer::handle(const wire::Goodbye& record) {
  goodbye_ = record.reason;
  goodbye_ns_ = to_unix(record.time_ns);
}

void RingConsumer::handle(UnloadRecord& record) {
  record.code.time_ns = to_unix(record.code.time_ns);
  code_.add(record);
}

template <std::derived_from<wire::ModuleEvent> Event>
void RingConsumer::handle(Event event) {
  event.time_ns = to_unix(event.time_ns);
  code_.add(event);
}

}  // namespace hotprobe::dotnet::clr
