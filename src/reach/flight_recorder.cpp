#include "reach/flight_recorder.h"

#include <fmt/ranges.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "files/runtime_tables.h"
#include "profile/marks.h"
#include "reach/close_looks.h"
#include "reach/saved_event.h"
#include "reach/successor.h"
#include "views/stack_dump.h"
#include "views/thread_dump.h"
#include "watch/chunk_ring.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kDumpedNs = 2 * kSecond;
constexpr int64_t kSeekEveryNs = 250 * kMillisecond;
constexpr int64_t kRetryAttachNs = 3 * kSecond;
// A process that has stalled or not answered is not asked again at once.
constexpr int64_t kRestAfterTroubleNs = 30 * kSecond;
// Searches for awaits, for the rule `finding`.
constexpr double kQuietSearchShare = 0.001;
constexpr int64_t kQuietSearchNs = 10 * kSecond;
constexpr int64_t kLocksEveryNs = 3 * kSecond;

bool has_end(const profile::Recording& chunk) {
  return chunk.end_reason == profile::EndReason::target_gone ||
         std::ranges::any_of(chunk.spans, [&](const profile::Span& span) {
           return span.name == profile::kEndSpan &&
                  !chunk.label_sets[span.attributes].contains(profile::kEndOfWorker);
         });
}

// One attach, from its start to the end of the process or of the watch.
class Flight {
 public:
  Flight(Sampling& sampling, const WatchRequest& request, const watch::EventFolder& folder,
         watch::Triggers& triggers)
      : sampling_(sampling),
        request_(request),
        folder_(folder),
        triggers_(triggers),
        ring_(std::max(request.before_ns, kDumpedNs) + watch::kWatchedChunkNs),
        looks_(sampling.subject(), request.sample.options.own) {
    triggers.start_anew();
  }

  Result<> run(const RunLength& length, std::optional<Successor>& successor) {
    const auto cancelled = [&] {
      if (event_) looks_.tend(0.05, 2 * kSecond);
      if (!event_ && triggers_.recent() != nullptr) looks_.tend(kQuietSearchShare, kQuietSearchNs);
      return length.is_over();
    };
    // A replica that has ended comes back as a new process, so all are attached to anew.
    while (!(has_ended_ && !event_) &&
           sampling_.run_until(Deadline::after(watch::kWatchedChunkNs), cancelled) && !length.is_over()) {
      take(sampling_.cut(), true);
      if (successor) successor->note_alive();
      if (triggers_.recent() != nullptr && next_locks_.passed()) {
        next_locks_ = Deadline::after(kLocksEveryNs);
        looks_.look_at_locks(*triggers_.recent(), sampling_);
      }
    }
    profile::Recording last = sampling_.stop();
    if (!last.partial_reason.empty() && !has_end(last)) print_warning(last.partial_reason);
    end_reason_ = last.end_reason;
    take(std::move(last), false);
    if (event_) end_event();
    return saved_;
  }

  profile::EndReason end_reason() const { return end_reason_; }
  bool has_ended() const { return has_ended_; }

 private:
  // A full disk must not end the watch.
  void keep_going(const Result<>& outcome) {
    if (outcome) return;
    print_error(outcome.error());
    saved_ = fail("an event could not be saved whole");
  }

  void take(profile::Recording chunk, bool goes_on) {
    for (const std::string& note : sampling_.take_new_notes()) print_warning(note);
    looks_.add_to(chunk);
    const std::vector<watch::Firing> firings = triggers_.add(chunk);
    for (const watch::Firing& firing : firings)
      print_notice(
          fmt::format("{} {}: {}", format_time(firing.time_ns, "%H:%M:%S"), firing.rule.text, firing.cause));
    has_ended_ = has_ended_ || has_end(chunk);
    const bool begins = !firings.empty() && !event_;
    if (begins) keep_going(begin_event(firings));
    const int64_t end_ns = chunk.end_ns;
    // The threads of a process that has ended have no stacks to dump.
    if (goes_on || !has_ended_) keep_going(ring_.add(chunk));
    if (!event_) return;
    keep_going(event_->add(std::move(chunk)));
    if (begins) keep_going(save_dump(end_ns, goes_on));
    if (!goes_on || end_ns < event_end_ns_) return;
    end_event();
    sampling_.set_rates(request_.sample.options.rates);
  }

  Result<> begin_event(std::span<const watch::Firing> firings) {
    trim_folder();  // a watch before this one may have been killed first
    HP_TRY(event_, SavedEvent::begin(folder_, firings));
    const int64_t time_ns = firings.front().time_ns;
    event_end_ns_ = time_ns + request_.after_ns;
    if (ring_.is_short())
      print_warning(fmt::format("less than --before is kept, because that would take over {}",
                                format_bytes(watch::ChunkRing::kMaxBytes)));
    return ring_.replay(time_ns - request_.before_ns,
                        [&](profile::Recording chunk) { return event_->add(std::move(chunk)); });
  }

  Result<> save_dump(int64_t time_ns, bool is_running) {
    const runtime::Subject* subject = is_running ? sampling_.subject() : nullptr;
    if (is_running) {
      const profile::Rates usual = request_.sample.options.rates;
      sampling_.set_rates({std::max(usual.cpu_hz, watch::kRaisedRates.cpu_hz),
                           std::max(usual.wall_hz, watch::kRaisedRates.wall_hz)});
    }
    if (subject != nullptr && subject->instance->dumper() != nullptr) {
      if (Result<runtime::Dump> dump = subject->instance->dumper()->dump(*subject, {}))
        return event_->add_dump(views::stack_dump_report({subject->entry(), std::move(*dump)}, false, {}));
    }
    analysis::Summary summary(files::frame_rules(), {.detail = analysis::CallTree::Detail::lines});
    HP_CHECK(ring_.replay(time_ns - kDumpedNs - watch::kWatchedChunkNs, [&](const profile::Recording& chunk) {
      summary.add(chunk);
      return Result<>();
    }));
    profile::Waits waits;
    if (subject != nullptr) {
      std::vector<profile::AwaitedLock> locks = read_locks(*subject, summary, sampling_);
      if (const profile::Waits* found = looks_.awaits_after(time_ns, sampling_)) waits = *found;
      waits.locks = std::move(locks);
    }
    return event_->add_dump(views::thread_dump_report(summary, waits, false, false, {}));
  }

  void end_event() {
    const runtime::Subject* subject = sampling_.subject();
    keep_going(event_->finish(subject != nullptr && !has_ended_
                                  ? std::vector{std::to_string(subject->process.pid())}
                                  : request_.target_words,
                              request_.json));
    event_.reset();
    trim_folder();
    malloc_trim(0);
  }

  void trim_folder() const {
    for (const std::filesystem::path& path : folder_.trim())
      print_notice(fmt::format("Removed {}, to stay within --max-events and --max-size.", path.string()));
  }

  Sampling& sampling_;
  const WatchRequest& request_;
  const watch::EventFolder& folder_;
  watch::Triggers& triggers_;
  watch::ChunkRing ring_;
  CloseLooks looks_;
  std::unique_ptr<SavedEvent> event_;
  int64_t event_end_ns_ = 0;
  Deadline next_locks_ = Deadline::after(0);
  bool has_ended_ = false;
  profile::EndReason end_reason_{};
  Result<> saved_;
};

// Null if the watch is over first.
std::unique_ptr<Sampling> await_return(Target target, const WatchRequest& request, const RunLength& length,
                                       const std::optional<Successor>& successor,
                                       std::optional<target::Process> former, int64_t rest_ns) {
  const bool has_lasting_name = !parse_number<pid_t>(trim(target.name));
  const std::string name = target.name;
  std::string told;
  const Deadline rested = Deadline::after(rest_ns);
  for (Deadline next = Deadline::after(kSeekEveryNs); !length.is_over(); sleep_ns(kSeekEveryNs / 5)) {
    if (!next.passed() || (!rested.passed() && former && former->alive())) continue;
    next = Deadline::after(kSeekEveryNs);
    std::optional<pid_t> pid = successor ? successor->find(target.drivers) : std::nullopt;
    if (former && former->alive()) pid = former->pid();
    if (!pid && !has_lasting_name) continue;
    target.name = pid ? std::to_string(*pid) : name;
    Result<std::unique_ptr<Sampling>> sampling = start_sampling(target, request.sample);
    if (sampling) return std::move(*sampling);
    if (pid && std::exchange(told, sampling.error().message) != sampling.error().message) print_warning(told);
    next = Deadline::after(pid || target.pods ? kRetryAttachNs : kSecond);
  }
  return nullptr;
}

}  // namespace

Result<> record_in_flight(const Target& target, const WatchRequest& request) {
  watch::catch_trigger_signal();
  const bool had_folder = access(request.folder.c_str(), F_OK) == 0;
  HP_TRY(const watch::EventFolder folder, watch::EventFolder::open(request.folder, request.limits));
  watch::Triggers triggers(request.rules, files::frame_rules(), request.cooldown_ns,
                           [&](std::string_view name) { return folder.last_firing_ns(name); });
  Result<std::unique_ptr<Sampling>> first = start_sampling(target, request.sample);
  if (!first && !had_folder) rmdir(request.folder.c_str());
  HP_TRY(std::unique_ptr<Sampling> sampling, std::move(first));

  std::vector<std::string_view> texts(request.rules.size());
  std::ranges::transform(request.rules, texts.begin(), &watch::Rule::text);
  RunLength length = request.length;
  length.begin();
  Result<> outcome;
  while (sampling) {
    std::optional<Successor> successor;
    std::optional<target::Process> process;
    if (const runtime::Subject* subject = sampling->subject()) {
      successor.emplace(*subject);
      if (Result<target::Process> same = target::Process::open(subject->process.pid()))
        process = std::move(*same);
    }
    print_notice(fmt::format("Watching {} for {}; events go to {}, and Ctrl-C stops.",
                             sampling->description(), fmt::join(texts, ", "), request.folder));
    auto flight = std::make_unique<Flight>(*sampling, request, folder, triggers);
    if (Result<> flown = flight->run(length, successor); outcome) outcome = std::move(flown);
    if (flight->end_reason() == profile::EndReason::harmful)
      return fail("the watch has ended, so as not to harm the target");
    const bool was_troubled =
        !flight->has_ended() && flight->end_reason() != profile::EndReason::program_replaced;
    flight.reset();
    if (length.is_over() || !target.command.empty()) return outcome ? sampling->verdict() : outcome;
    sampling.reset();
    print_notice("Waiting for the target to come back.");
    sampling = await_return(target, request, length, successor, std::move(process),
                            was_troubled ? kRestAfterTroubleNs : 0);
  }
  return outcome;
}

}  // namespace hotprobe::reach
