#include "reach/flight.h"

#include <malloc.h>

#include <algorithm>

#include "base/messages.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "files/runtime_tables.h"
#include "views/stack_dump.h"
#include "views/thread_dump.h"
#include "watch/chunk_ring.h"
#include "watch/lookout.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kDumpedNs = 2 * kSecond;

class Flight {
 public:
  Flight(Sampling& sampling, const FlightRequest& request, const Listener<FlightRequest>& answer)
      : sampling_(sampling),
        request_(request),
        answer_(answer),
        ring_(std::max(request.before_ns, kDumpedNs) + watch::kWatchedChunkNs),
        lookout_(watch::Triggers(request.rules, files::frame_rules(), request.cooldown_ns, request.fired_ns),
                 files::frame_rules(), sampling.capture(), {}) {}

  Result<> run() {
    const auto is_over = [&] { return stop_requested() || !told_ || !answer_.wants_more(); };
    const auto cancelled = [&] {
      lookout_.tend();
      return is_over();
    };
    tell(Reached{sampling_.description()});
    while (!(has_ended_ && !event_end_ns_) &&
           sampling_.run_until(Deadline::after(watch::kWatchedChunkNs), cancelled) && !is_over())
      take(sampling_.cut(), true);
    profile::Recording last = sampling_.stop();
    if (!last.partial_reason.empty() && !watch::tells_of_end(last)) print_warning(last.partial_reason);
    const profile::EndReason reason = last.end_reason;
    take(std::move(last), false);
    tell(FlightRequest::Landed{reason, has_ended_});
    return told_;
  }

 private:
  void tell(FlightRequest::Answer answer) {
    if (told_) told_ = answer_(std::move(answer));
  }

  void take(profile::Recording chunk, bool goes_on) {
    for (const std::string& note : sampling_.take_new_notes()) print_warning(note);
    has_ended_ = has_ended_ || watch::tells_of_end(chunk);
    std::vector<watch::Firing> firings = lookout_.add(chunk, goes_on);
    const int64_t end_ns = chunk.end_ns;
    const bool begins = !firings.empty() && !event_end_ns_;
    if (!firings.empty()) tell(FlightRequest::Fired{std::move(firings)});
    if (begins) begin_event(end_ns);
    // The threads of a process that has ended have no stacks to dump.
    if (goes_on || !has_ended_) warn_of(ring_.add(chunk));
    if (!event_end_ns_) return;
    tell(std::move(chunk));
    if (goes_on) lookout_.set_alert(true);
    if (begins) tell(FlightRequest::Dumped{dump(end_ns, goes_on)});
    if (goes_on && end_ns < *event_end_ns_) return;
    const runtime::Subject* subject = sampling_.subject();
    tell(FlightRequest::EventOver{subject != nullptr && !has_ended_ ? subject->process.pid() : 0});
    event_end_ns_.reset();
    if (goes_on) lookout_.set_alert(false);
    malloc_trim(0);
  }

  static void warn_of(const Result<>& outcome) {
    if (!outcome) print_warning("a part of the past is lost: " + outcome.error().message);
  }

  void begin_event(int64_t time_ns) {
    event_end_ns_ = time_ns + request_.after_ns;
    if (ring_.is_short())
      print_warning(fmt::format("less than --before is kept, because that would take over {}",
                                format_bytes(watch::ChunkRing::kMaxBytes)));
    warn_of(ring_.replay(time_ns - request_.before_ns, [&](profile::Recording chunk) {
      tell(std::move(chunk));
      // The link to a node can be slow, and the target is let go unless we show ourselves.
      sampling_.run_until(Deadline::after(kMillisecond), stop_requested);
      return Result<>();
    }));
  }

  std::string dump(int64_t time_ns, bool is_running) {
    const runtime::Subject* subject = is_running ? sampling_.subject() : nullptr;
    if (subject != nullptr && subject->instance->dumper() != nullptr) {
      if (Result<runtime::Dump> dump = subject->instance->dumper()->dump(*subject, {}))
        return views::stack_dump_report({subject->entry(), std::move(*dump)}, false, {});
    }
    analysis::Summary summary(files::frame_rules(), {.detail = analysis::CallTree::Detail::lines});
    warn_of(ring_.replay(time_ns - kDumpedNs - watch::kWatchedChunkNs, [&](const profile::Recording& chunk) {
      summary.add(chunk);
      return Result<>();
    }));
    profile::Waits waits;
    if (subject != nullptr) {
      std::vector<profile::AwaitedLock> locks = watch::read_locks(*subject, summary, &sampling_);
      if (const profile::Waits* found = lookout_.looks().awaits_after(time_ns, sampling_)) waits = *found;
      waits.locks = std::move(locks);
    }
    return views::thread_dump_report(summary, waits, false, false, {});
  }

  Sampling& sampling_;
  const FlightRequest& request_;
  const Listener<FlightRequest>& answer_;
  watch::ChunkRing ring_;
  watch::Lookout lookout_;
  std::optional<int64_t> event_end_ns_;
  bool has_ended_ = false;
  Result<> told_;
};

}  // namespace

Result<> fly(Sampling& sampling, const FlightRequest& request, const Listener<FlightRequest>& answer) {
  return Flight(sampling, request, answer).run();
}

Result<> serve(const Target& target, const FlightRequest& request, const Listener<FlightRequest>& answer) {
  HP_TRY(const auto sampling, start_sampling(target, request.sample));
  HP_CHECK(fly(*sampling, request, answer));
  return sampling->verdict();
}

}  // namespace hotprobe::reach
