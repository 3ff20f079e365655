#include "reach/flight_recorder.h"

#include <unistd.h>

#include <atomic>
#include <future>
#include <list>
#include <set>

#include "base/messages.h"
#include "base/text.h"
#include "reach/logbook.h"
#include "reach/pods.h"
#include "reach/successor.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kSeekEveryNs = 250 * kMillisecond;
constexpr int64_t kRetryAttachNs = 3 * kSecond;
// A process that has stalled or not answered is not asked again at once.
constexpr int64_t kRestAfterTroubleNs = 30 * kSecond;
// Pods are listed less often the longer nothing has changed.
constexpr int64_t kLongestListingGapNs = 30 * kSecond;

// Null if the watch is over first.
std::unique_ptr<Sampling> await_return(Target target, const SampleRequest& request, Logbook& log,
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
    Listener<FlightRequest> listener = log.listener();
    listener.wants_more = [&, wants_more = listener.wants_more, next = Deadline::after(0)]() mutable {
      if (next.passed()) {
        next = Deadline::after(watch::kWatchedChunkNs);
        if (process && process->alive()) successor->note_alive();
      }
      return wants_more();
    };
    HP_CHECK(fly(*sampling, log.request_for(""), listener));
    if (log.is_over() || !target.command.empty()) return sampling->verdict();
    sampling.reset();
    print_notice("Waiting for the target to come back.");
    sampling = await_return(target, request, log, successor, std::move(process),
                            log.was_troubled("") ? kRestAfterTroubleNs : 0);
  }
  return {};
}

// Each replica has its flight on its node. Those that come later, or come back, get a thread of their own,
// since reaching a node can take longer than the others may go unheard.
class PodWatch {
 public:
  PodWatch(const Pods& pods, Logbook& log) : pods_(pods), log_(log) {}

  Result<> run() {
    HP_TRY(const std::vector<kube::Pod> first,
           kube::select_pods(pods_.kubectl, pods_.selection, print_warning));
    start(first, "");
    Result<> outcome;
    for (Deadline next = Deadline::after(gap_ns_); !log_.is_over() || !groups_.empty();
         sleep_ns(kSeekEveryNs / 5)) {
      if (watch::take_trigger_signal()) ++triggers_;
      std::erase_if(groups_, [&](std::future<Result<>>& group) {
        if (group.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
        if (Result<> flown = group.get(); outcome && (log_.is_over() || !log_.has_begun()))
          outcome = std::move(flown);
        return true;
      });
      if (groups_.empty() && !log_.has_begun()) return outcome;
      if (has_lost_one_.exchange(false)) next = Deadline::after(gap_ns_ = kRetryAttachNs);
      if (!next.passed() || log_.is_over()) continue;
      welcome();
      next = Deadline::after(gap_ns_ = std::min(gap_ns_ * 5 / 4, kLongestListingGapNs));
    }
    return outcome;
  }

 private:
  struct Replica {
    bool is_flying = false;
    Deadline rest = Deadline::after(0);
    int64_t failures = 0;
  };

  void welcome() {
    const auto listed = kube::select_pods(pods_.kubectl, pods_.selection, [](std::string_view) {});
    if (!listed) return warn_once(listed.error());
    for (const kube::Pod& pod : *listed) {
      std::unique_lock lock(mutex_);
      const Replica replica = replicas_[pod.name];
      lock.unlock();
      if (!replica.is_flying && replica.rest.passed()) start({pod}, pod.name);
    }
  }

  void start(std::vector<kube::Pod> chosen, const std::string& name) {
    Listener<FlightRequest> listener = log_.listener();
    listener.takes_trigger = [this, seen = triggers_.load()]() mutable {
      const uint64_t before = std::exchange(seen, triggers_);
      return before != seen;
    };
    const std::scoped_lock lock(mutex_);
    for (const kube::Pod& pod : chosen) replicas_[pod.name].is_flying = true;
    groups_.push_back(
        std::async(std::launch::async, [this, chosen, listener, request = log_.request_for(name)]() mutable {
          std::set<std::string> left;
          for (const kube::Pod& pod : chosen) left.insert(pod.name);
          listener.parted = [&, parted = listener.parted](const Origin& origin, const Result<>& outcome) {
            left.erase(origin.pod);
            parted(origin, outcome);
            part_from(origin.pod, outcome);
          };
          Result<> flown = fly_on_pods(pods_, chosen, request, listener);
          for (const std::string& pod : left) part_from(pod, flown);
          return flown;
        }));
  }

  void part_from(const std::string& pod, const Result<>& outcome) {
    if (log_.is_over()) return;
    if (!outcome && log_.has_begun()) warn_once(outcome.error());
    const bool was_troubled = log_.was_troubled(pod);
    const std::scoped_lock lock(mutex_);
    Replica& replica = replicas_[pod];
    replica.is_flying = false;
    replica.failures = outcome ? 0 : replica.failures + 1;
    replica.rest = Deadline::after(was_troubled ? kRestAfterTroubleNs : replica.failures * kRetryAttachNs);
    if (replica.failures <= 1 && log_.has_begun())
      print_notice(fmt::format("Waiting for {}, or its successor, to come back.", pod));
    has_lost_one_ = true;
  }

  void warn_once(const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (warnings_.insert(error.message).second) print_warning(error.message);
  }

  const Pods& pods_;
  Logbook& log_;
  int64_t gap_ns_ = kRetryAttachNs;
  std::atomic<uint64_t> triggers_ = 0;
  std::atomic<bool> has_lost_one_ = false;
  std::mutex mutex_;
  std::map<std::string, Replica> replicas_;
  std::set<std::string> warnings_;
  std::list<std::future<Result<>>> groups_;  // last, so that they end first
};

}  // namespace

Result<> record_in_flight(const Target& target, const WatchRequest& request) {
  watch::catch_trigger_signal();
  const bool had_folder = access(request.folder.c_str(), F_OK) == 0;
  HP_TRY(const watch::EventFolder folder, watch::EventFolder::open(request.folder, request.limits));
  Logbook log(request, folder, target.is_several);
  const Result<> watched =
      target.pods ? PodWatch(*target.pods, log).run() : watch_here(target, request.flight.sample, log);
  if (!log.has_begun() && !had_folder) rmdir(request.folder.c_str());
  HP_CHECK(log.outcome());
  return watched;
}

}  // namespace hotprobe::reach
