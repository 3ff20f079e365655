#include "reach/flight_recorder.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/messages.h"
#include "base/text.h"
#include "reach/saved_event.h"
#include "reach/successor.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kSeekEveryNs = 250 * kMillisecond;
constexpr int64_t kRetryAttachNs = 3 * kSecond;
// A process that has stalled or not answered is not asked again at once.
constexpr int64_t kRestAfterTroubleNs = 30 * kSecond;

// Saves what the flights of one watch tell, each replica's by itself.
class Logbook {
 public:
  Logbook(const WatchRequest& request, const watch::EventFolder& folder, bool is_several)
      : request_(request),
        folder_(folder),
        is_several_(is_several),
        flight_(request.flight),
        length_(request.length) {
    for (const watch::Rule& rule : flight_.rules) {
      if (const auto time_ns = folder.last_firing_ns(rule.name())) flight_.fired_ns[rule.kind] = *time_ns;
    }
  }

  // For the next flights.
  std::pair<FlightRequest, Listener<FlightRequest>> take_off() {
    landed_.reset();
    reached_.clear();
    const auto take = [this](const Origin& origin, FlightRequest::Answer answer) {
      std::visit([&](auto& each) { this->take(origin, std::move(each)); }, answer);
      return Result<>();
    };
    // A replica that has ended comes back as a new process, so all are attached to anew.
    const auto wants_more = [this] { return !is_over() && (!landed_ || !events_.empty()); };
    return {flight_, {take, wants_more, std::bind_front(&Logbook::part_from, this)}};
  }

  bool is_over() const { return stop_requested() || (has_begun_ && length_.is_over()); }
  bool has_begun() const { return has_begun_; }
  bool has_met_harm() const { return has_met_harm_; }
  // The process is still there, and yet the flight has ended.
  bool was_troubled() const {
    return landed_ && !landed_->has_ended && landed_->reason != profile::EndReason::program_replaced;
  }
  const Result<>& outcome() const { return saved_; }

 private:
  std::string about(const Origin& origin) const { return is_several_ ? origin.pod + ": " : ""; }

  void take(const Origin& origin, const Reached& reached) {
    if (!std::exchange(has_begun_, true)) length_.begin();
    reached_.insert(origin);
    std::vector<std::string_view> texts(flight_.rules.size());
    std::ranges::transform(flight_.rules, texts.begin(), &watch::Rule::text);
    print_notice(fmt::format("Watching {}{} for {}; events go to {}, and Ctrl-C stops.", about(origin),
                             printable(reached.description), fmt::join(texts, ", "), request_.folder));
  }

  void take(const Origin& origin, FlightRequest::Fired fired) {
    std::erase_if(fired.firings,
                  [](const watch::Firing& firing) { return firing.rule.kind > watch::Rule::Kind::oom; });
    for (const watch::Firing& firing : fired.firings) {
      flight_.fired_ns[firing.rule.kind] = firing.time_ns;
      print_notice(fmt::format("{} {}{}: {}", format_time(firing.time_ns, "%H:%M:%S"), about(origin),
                               firing.rule.text, firing.cause));
    }
    if (fired.firings.empty() || events_.contains(origin)) return;
    trim_folder();  // a watch before this one may have been killed first
    Result<std::unique_ptr<SavedEvent>> event = SavedEvent::begin(folder_, fired.firings);
    if (!event) return keep_going(Failure(event.error()));
    events_[origin] = std::move(*event);
  }

  void take(const Origin& origin, profile::Recording chunk) {
    if (events_.contains(origin)) keep_going(events_.at(origin)->add(std::move(chunk)));
  }

  void take(const Origin& origin, const FlightRequest::Dumped& dumped) {
    if (events_.contains(origin)) keep_going(events_.at(origin)->add_dump(dumped.text));
  }

  void take(const Origin& origin, FlightRequest::EventOver over) {
    const auto event = events_.extract(origin);
    if (!event) return;
    const bool goes_by_pid = over.running_pid != 0 && origin.pod.empty();
    keep_going(event.mapped()->finish(
        goes_by_pid ? std::vector{std::to_string(over.running_pid)} : request_.target_words(origin.pod),
        origin.pod, request_.json));
    trim_folder();
  }

  void take(const Origin& /*origin*/, FlightRequest::Landed landed) {
    has_met_harm_ = has_met_harm_ || landed.reason == profile::EndReason::harmful;
    if (!landed_) landed_ = landed;
  }

  // Its node may have gone without a word.
  void part_from(const Origin& origin, const Result<>& outcome) {
    take(origin, FlightRequest::EventOver());
    if (reached_.contains(origin)) take(origin, FlightRequest::Landed());
    if (!outcome && has_begun_) print_warning(outcome.error().message);
  }

  // A full disk must not end the watch.
  void keep_going(const Result<>& outcome) {
    if (outcome) return;
    print_error(outcome.error());
    saved_ = fail("an event could not be saved whole");
  }

  void trim_folder() const {
    if (!events_.empty()) return;
    for (const std::filesystem::path& path : folder_.trim())
      print_notice(fmt::format("Removed {}, to stay within --max-events and --max-size.", path.string()));
  }

  const WatchRequest& request_;
  const watch::EventFolder& folder_;
  bool is_several_;
  FlightRequest flight_;
  RunLength length_;
  std::set<Origin> reached_;
  std::map<Origin, std::unique_ptr<SavedEvent>> events_;
  std::optional<FlightRequest::Landed> landed_;  // the first to
  bool has_begun_ = false;
  bool has_met_harm_ = false;
  Result<> saved_;
};

// Null if the watch is over first.
std::unique_ptr<Sampling> await_return(Target target, const SampleRequest& request, const Logbook& log,
                                       const std::optional<Successor>& successor,
                                       std::optional<target::Process> former, int64_t rest_ns) {
  const bool has_lasting_name = !parse_number<pid_t>(trim(target.name));
  const std::string name = target.name;
  std::string told;
  const Deadline rested = Deadline::after(rest_ns);
  for (Deadline next = Deadline::after(kSeekEveryNs); !log.is_over(); sleep_ns(kSeekEveryNs / 5)) {
    if (!next.passed() || (!rested.passed() && former && former->alive())) continue;
    next = Deadline::after(kSeekEveryNs);
    std::optional<pid_t> pid = successor ? successor->find(target.drivers) : std::nullopt;
    if (former && former->alive()) pid = former->pid();
    if (!pid && !has_lasting_name) continue;
    target.name = pid ? std::to_string(*pid) : name;
    Result<std::unique_ptr<Sampling>> sampling = start_sampling(target, request);
    if (sampling) return std::move(*sampling);
    if (pid && std::exchange(told, sampling.error().message) != sampling.error().message) print_warning(told);
    next = Deadline::after(pid ? kRetryAttachNs : kSecond);
  }
  return nullptr;
}

Result<> watch_here(const Target& target, const SampleRequest& request, Logbook& log) {
  HP_TRY(std::unique_ptr<Sampling> sampling, start_sampling(target, request));
  while (sampling) {
    std::optional<Successor> successor;
    std::optional<target::Process> process;
    if (const runtime::Subject* subject = sampling->subject()) {
      successor.emplace(*subject);
      if (Result<target::Process> same = target::Process::open(subject->process.pid()))
        process = std::move(*same);
    }
    auto [flight, listener] = log.take_off();
    listener.wants_more = [&, wants_more = listener.wants_more, next = Deadline::after(0)]() mutable {
      if (next.passed()) {
        next = Deadline::after(watch::kWatchedChunkNs);
        if (process && process->alive()) successor->note_alive();
      }
      return wants_more();
    };
    HP_CHECK(fly(*sampling, flight, listener));
    if (log.has_met_harm() || log.is_over() || !target.command.empty()) return sampling->verdict();
    sampling.reset();
    print_notice("Waiting for the target to come back.");
    sampling = await_return(target, request, log, successor, std::move(process),
                            log.was_troubled() ? kRestAfterTroubleNs : 0);
  }
  return {};
}

// Each replica has its flight on its node.
Result<> watch_pods(const Target& target, Logbook& log) {
  for (;;) {
    const auto [flight, listener] = log.take_off();
    Result<> flown = run(target, flight, listener);
    if (!log.has_begun() || log.has_met_harm() || log.is_over()) return flown;
    const Deadline rested = Deadline::after(log.was_troubled() ? kRestAfterTroubleNs : kRetryAttachNs);
    while (!rested.passed() && !log.is_over()) sleep_ns(kSeekEveryNs / 5);
    if (log.is_over()) return {};
  }
}

}  // namespace

Result<> record_in_flight(const Target& target, const WatchRequest& request) {
  watch::catch_trigger_signal();
  const bool had_folder = access(request.folder.c_str(), F_OK) == 0;
  HP_TRY(const watch::EventFolder folder, watch::EventFolder::open(request.folder, request.limits));
  Logbook log(request, folder, target.is_several);
  const Result<> watched =
      target.pods ? watch_pods(target, log) : watch_here(target, request.flight.sample, log);
  if (!log.has_begun() && !had_folder) rmdir(request.folder.c_str());
  if (log.has_met_harm()) return fail("the watch has ended, so as not to harm the target");
  return log.outcome() ? watched : log.outcome();
}

}  // namespace hotprobe::reach
