#include "dotnet/live/event_lane.h"

#include "dotnet/ipc/process.h"

#include <algorithm>

#include "dotnet/events/code_events.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::live {
namespace {

constexpr int64_t kLaneLeaseNs = 10 * kSecond;
constexpr int64_t kLongestLaneReadNs = 50 * kMillisecond;
constexpr int64_t kRetryNs = 2 * kSecond;
constexpr int64_t kDrainEveryNs = 10 * kMillisecond;
// The runtime sends its events ten times a second.
constexpr int64_t kLongestDelayNs = kSecond;
constexpr uint32_t kCriticalLevel = 1;
constexpr int kFirstWithoutStacks = 9;
constexpr int64_t kLongestStopNs = 200 * kMillisecond;
constexpr size_t kMaxHeldBytes = 64 << 20;
// For this long before a window, the process's CPU time shows its load without events.
constexpr int64_t kLookBeforeNs = 200 * kMillisecond;
constexpr int64_t kLeastMissedCpuNs = 20 * kMillisecond;

std::string_view consequence(const events::Wanted& wanted) {
  if (wanted.requests)
    return "requests between those are missing, long ones most of all, and none are counted. Each takes the "
           "filter for DiagnosticSource anew, also from a tool that has come since";
  if (wanted.gc) return "collections between those are missing";
  if (wanted.jit) return "compilations between those are missing";
  if (wanted.lock) return "the weights allow for that, but a wait is cut at the end of its window";
  return "the weights allow for that, so totals are estimates";
}

}  // namespace

struct EventLane::Stream {
  Stream(eventpipe::Session started, nettrace::Handler& handler, int64_t asked)
      : session(std::move(started)), reader(handler), asked_ns(asked) {}

  eventpipe::Session session;
  nettrace::Reader reader;
  int64_t asked_ns;
  int64_t answered_ns = monotonic_ns();
  Moment start;
  std::optional<Moment> stop;
  bool stop_sent = false;
  bool corrupt = false;
  // A window is read only once it is whole, so that no chunk gets its samples before they are weighed.
  std::string held;
};

EventLane::EventLane(const Shared& shared, size_t index, std::string_view name, const events::Wanted& wanted,
                     Foreign foreign)
    : shared_(shared),
      index_(index),
      name_(name),
      wanted_(wanted),
      foreign_(std::move(foreign)),
      importer_(shared.builder, shared.code,
                {.wanted = wanted,
                 .start_ns =
                     [this](const nettrace::TraceInfo& info) {
                       return unix_from_monotonic(
                           std::clamp(info.start_ticks, stream_->asked_ns, stream_->answered_ns));
                     },
                 .shares_threads = true,
                 .extensions = foreign_.extension ? std::vector{foreign_.extension.get()}
                                                  : std::vector<events::Extension*>()}),
      meter_(importer_, shared.runtime_major) {}

EventLane::~EventLane() = default;

EventLane::Moment EventLane::now() const {
  // Waiting takes no CPU time.
  return {unix_ns(), shared_.read_cpu_ns && !wanted_.lock ? shared_.read_cpu_ns() : std::nullopt};
}

Result<> EventLane::open(Deadline deadline) {
  const auto [keywords, level] = events::subscription_for(wanted_, shared_.runtime_major, false);
  ipc::TracingRequest request{.buffer_mb = shared_.buffer_mb,
                              .providers = {{std::string(events::kRuntimeProvider), keywords, level}}};
  if (foreign_.extension || wanted_.throws) request.stacks = shared_.runtime_major < kFirstWithoutStacks;
  if (foreign_.extension) {
    request.providers = foreign_.providers;
    foreign_.extension->on_stream(window_ns_ > 0);
  }
  const int64_t asked_ns = monotonic_ns();
  auto session = eventpipe::Session::start(shared_.endpoint, request, deadline, {.lease_ns = kLaneLeaseNs});
  due_ns_ = unix_ns() + kRetryNs;
  if (!session) return Failure(session.error());
  // .NET 11 answers before its managed sources are on, but takes no other command until then.
  if (foreign_.extension) std::ignore = ipc::query_process(shared_.endpoint, deadline);
  stream_ = std::make_unique<Stream>(std::move(*session), meter_, asked_ns);
  cost_ns_ += events::kSessionCostNs;
  stream_->start = now();
  due_ns_ = window_ns_ > 0 ? stream_->start.time_ns + window_ns_ : kForEver;
  if (window_ns_ > 0) {
    shared_.budget.spend(index_, events::kSessionCostNs);
  } else {
    weights_.cover_until(stream_->start);
    weights_.release();
    importer_.keep_between(kSinceEver, kForEver);
  }
  return {};
}

Result<> EventLane::take_in(std::string_view bytes) {
  if (window_ns_ > 0 && stream_->held.size() < kMaxHeldBytes) stream_->held += bytes;
  if (window_ns_ > 0 || stream_->corrupt) return {};
  if (const Result<> pushed = stream_->reader.push(bytes); !pushed) {
    stream_->corrupt = true;
    shared_.builder.add_note(
        fmt::format("the runtime's stream of {} events is corrupt: {}", name_, pushed.error().message));
  }
  return {};
}

void EventLane::read() {
  // Bounded, so that a flood of events cannot keep us from the samples.
  const Deadline enough = Deadline::after(kLongestLaneReadNs);
  for (std::string bytes; !enough.passed() && !(bytes = stream_->session.read()).empty();) {
    std::ignore = take_in(bytes);
    charge();
    if (window_ns_ == 0 && shared_.budget.is_too_costly(index_)) request_stop();
  }
}

events::CostMeter::Reading EventLane::charge() {
  const events::CostMeter::Reading reading = meter_.take();
  shared_.budget.spend(index_, reading.cost_ns);
  cost_ns_ += reading.cost_ns;
  return reading;
}

void EventLane::poll(double cpu_limit) {
  if (stream_) {
    if (due_ns_ <= unix_ns() || stream_->corrupt) request_stop();
    read();
    if (stream_->session.stream().ended()) end_stream(cpu_limit);
  }
  if (std::exchange(has_stale_keywords_, false)) refresh_keywords();
  if (!stream_ && !refresher_ && (!before_window_ || due_ns_ - unix_ns() > kLookBeforeNs))
    before_window_ = now();
  if (!refresher_) return;
  refresher_->read();
  if (refresher_->stream().ended()) refresher_.reset();
}

// While any other session is open, the runtime keeps the keywords of one that has stopped, until the next
// starts.
void EventLane::refresh_keywords() {
  const ipc::TracingRequest request{
      .buffer_mb = 1, .providers = {{std::string(events::kRuntimeProvider), 0, kCriticalLevel}}};
  auto session = eventpipe::Session::start(shared_.endpoint, request, Deadline::after(kSecond),
                                           {.lease_ns = kLaneLeaseNs});
  if (session && session->request_stop(Deadline::after(kSecond))) refresher_.emplace(std::move(*session));
}

int64_t EventLane::due_ns() const {
  return refresher_ ? std::max(due_ns_, unix_ns() + kDrainEveryNs) : due_ns_;
}

void EventLane::request_stop() {
  if (!stream_) return;
  if (!stream_->stop_sent) {
    stream_->stop_sent = stream_->session.request_stop(Deadline::after(kSecond)).has_value();
    stream_->stop = now();
  }
  due_ns_ = unix_ns() + (stream_->stop_sent ? kDrainEveryNs : kRetryNs);
}

void EventLane::end_stream(double cpu_limit) {
  const Moment start = stream_->start;
  const bool was_too_costly = stream_->stop && !stream_->corrupt;
  Moment end = stream_->stop.value_or(now());
  end.time_ns = std::max(end.time_ns, start.time_ns + 1);
  if (stream_->session.stream().gave_up())
    shared_.builder.add_note(fmt::format("{} events are missing: hotprobe stalled or fell behind", name_));

  const bool was_window = std::exchange(window_ns_, 0) > 0;
  if (was_window) {
    weights_.share_gap(start, end);
    importer_.keep_between(start.time_ns, end.time_ns);
    std::ignore = take_in(stream_->held);
  }
  const events::CostMeter::Reading reading = charge();
  importer_.end_stream(end.time_ns);
  stream_.reset();

  double rate = shared_.budget.recent_rate(index_);
  if (was_window) {
    rate = static_cast<double>(reading.cost_ns) / static_cast<double>(end.time_ns - start.time_ns);
    weights_.add({.before = before_window_,
                  .start = start,
                  .end = end,
                  .cost_ns = wanted_.lock ? 0 : reading.cost_ns,
                  .cores = std::min(cpu_limit, std::max(1.0, static_cast<double>(reading.threads)))});
    note_windows();
  } else if (was_too_costly) {
    // A storm that has just begun is far above its recent mean. The first window measures it.
    rate = std::max(rate, std::min(cpu_limit, 1.0) / 2);
    note_windows();
  }
  if (!was_window) weights_.complete_until(end);
  before_window_.reset();

  has_stale_keywords_ = was_window || was_too_costly;
  const int64_t ending_ns =
      EventBudget::cost_of_ending_ns(rate, std::clamp<int64_t>(unix_ns() - end.time_ns, 0, kLongestStopNs));
  shared_.budget.spend(index_, ending_ns);
  cost_ns_ += ending_ns;
  const EventBudget::Turn turn = shared_.budget.next_turn(index_, rate, missed_work());
  window_ns_ = turn.window_ns;
  due_ns_ = end.time_ns + turn.gap_ns;
}

void EventLane::note_windows() {
  if (wanted_.throws) return;  // no figure rests on their count
  shared_.builder.add_note(fmt::format(
      "{} events cost more than the budget of {:g}% of the target's CPU, so while that lasts they are "
      "taken in short windows; {}",
      name_, shared_.max_overhead * 100, consequence(wanted_)));
}

// Only these kinds have totals that follow the CPU time.
bool EventLane::missed_work() const {
  return (wanted_.alloc || wanted_.exception) && weights_.uncovered_cpu_ns() >= kLeastMissedCpuNs;
}

void EventLane::flush(bool names_ready) {
  if (names_ready) {
    weights_.cover_until(stream_ ? stream_->start : now());
    weights_.release();
  }
  if (window_ns_ > 0) note_windows();
  // A deadlock sends nothing, so only our clock tells that its waits go on.
  if ((wanted_.lock || wanted_.requests) && stream_ && window_ns_ == 0) {
    read();
    importer_.settle(unix_ns() - kLongestDelayNs);
  }
  importer_.flush(names_ready);
}

bool EventLane::finish(int64_t end_ns, double cpu_limit, bool answers) {
  bool confirmed = true;
  if (stream_) {
    const auto consume = [&](std::string_view bytes) { return take_in(bytes); };
    confirmed = answers && stream_->session.drain(consume, kAnswerNs) != eventpipe::Ending::unanswered;
    // Otherwise nothing is left to thin, and a wait that is still open lasts to the end.
    if (window_ns_ > 0) {
      end_stream(cpu_limit);
    } else {
      charge();
      weights_.complete_until({.time_ns = end_ns});
    }
  }
  refresher_.reset();
  weights_.cover_until({end_ns, now().cpu_ns});
  if (end_ns - weights_.covered_ns() > kSecond && !wanted_.throws) {
    shared_.builder.add_note(fmt::format("the last {} have no {} events, because no window fell into them",
                                         format_duration(end_ns - weights_.covered_ns()), name_));
  }
  if (missed_work()) {
    shared_.builder.add_note(
        fmt::format("the last {} of CPU time have no {} events, because the windows fell into idle time",
                    format_duration(weights_.uncovered_cpu_ns()), name_));
  }
  importer_.finish(end_ns);
  stream_.reset();
  return confirmed;
}

}  // namespace hotprobe::dotnet::live
