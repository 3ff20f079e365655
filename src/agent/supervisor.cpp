#include "agent/supervisor.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "agent/log.h"
#include "base/file.h"
#include "target/process.h"
#include "target/security_module.h"

namespace hotprobe::agent {
namespace {

constexpr int64_t kScanNs = 2 * kSecond;
constexpr int64_t kGlanceNs = kScanNs / 4;
constexpr uint64_t kScansPerForkReview = 30;
constexpr int64_t kSoonNs = 100 * kMillisecond;
// A runtime needs a moment to open its socket, and a process that ends sooner is not worth a worker.
constexpr int64_t kYoungNs = kSecond;
constexpr int64_t kStartingNs = 10 * kSecond;
// For so long a pod that the API server has not named shows as waiting, and after that as excluded.
constexpr int64_t kPodTimeoutNs = 5 * kSecond;
constexpr int64_t kSlowApiTimeoutNs = 30 * kSecond;
constexpr int64_t kUnreadableNs = 60 * kSecond;
constexpr size_t kMaxRefusedKinds = 1024;
constexpr size_t kAttachesAtOnce = 2;
constexpr const char* kNoApiServer =
    "it has no API server to ask. Fix: run it in a pod with NODE_NAME set, or give api-server and node";

}  // namespace

Supervisor::Supervisor(const Config& config, const PodWatcher* pods,
                       std::function<void(Format, Upload)> upload)
    : pods_(pods), shared_{config, std::move(upload)} {}

bool Supervisor::step() {
  const bool scanning = next_scan_.passed();
  if (scanning) scan();
  if (next_glance_.passed()) list_processes(Scanner::Depth::glance);
  bool changed = scanning;
  for (Examiners::Answer& answer : examiners_.advance()) {
    changed = changed || (answer.found && *answer.found);
    take(std::move(answer));
  }
  if (changed || next_start_.passed()) start_workers();
  if (scanning) return true;

  const int64_t wait_ns = std::min({next_scan_.remaining_ns(), next_glance_.remaining_ns(),
                                    next_start_.remaining_ns(), examiners_.is_busy() ? kSoonNs : kScanNs});
  const uint64_t attaches = shared_.totals.attaches;
  if (wait_and_listen(wait_ns, examiners_.fds())) next_start_ = Deadline::after(0);
  return shared_.totals.attaches != attaches;
}

void Supervisor::list_processes(Scanner::Depth depth) {
  next_glance_ = Deadline::after(kGlanceNs);
  const Scanner::Changes changes = scanner_.scan(depth);
  for (const pid_t pid : changes.gone) {
    forget(pid);
    unreadable_.erase(pid);
  }
  for (const pid_t pid : changes.to_examine) ask_unless_refused(pid);
}

void Supervisor::scan() {
  const int64_t start_ns = monotonic_ns();
  next_scan_ = Deadline::after(std::min(kScanNs, shared_.config.sampling.interval_ns));
  list_processes(Scanner::Depth::scan);
  for (const auto& [pid, unreadable] : unreadable_) {
    if (unreadable.next_try && unreadable.next_try->passed()) examiners_.ask(pid);
  }
  for (const auto& [pid, entry] : entries_) {
    const Found& found = entry->tracked.found();
    const bool starting = found.is_starting && entry->tracked.age_ns() < kStartingNs;
    // FPM becomes a daemon by forking, so its master at first looks like a worker.
    const bool lost_master = found.master != 0 && !scanner_.knows(found.master);
    const bool may_have_left =
        found.master != 0 && found.may_leave_master && (scans_ + pid) % kScansPerForkReview == 0;
    if (starting || lost_master || may_have_left) examiners_.ask(pid);
    entry->tracked.listen();
  }
  for (const auto& entry : departed_) entry->tracked.listen();
  ChildProcess::reap_abandoned();
  scan_ns_ = monotonic_ns() - start_ns;
  ++scans_;
}

// A node starts processes all the time, and a security module logs each look that it refuses.
void Supervisor::ask_unless_refused(pid_t pid) {
  const auto refused =
      refused_kinds_.empty() ? refused_kinds_.end() : refused_kinds_.find(target::kind_of_process(pid));
  if (refused == refused_kinds_.end()) return examiners_.ask(pid);
  unreadable_.insert_or_assign(pid, Unreadable{refused->second});
}

void Supervisor::remember_refusal(pid_t pid) {
  // The kind first: a process that starts another program in between then has the newer label.
  std::string kind = target::kind_of_process(pid);
  const std::string label = target::security_label(pid);
  const auto blame = target::blame_label(target::security_label(getpid()), label);
  if (!blame || label.empty()) return;
  if (refused_kinds_.size() == kMaxRefusedKinds) refused_kinds_.clear();
  refused_kinds_.emplace(std::move(kind), with_fix(*blame));
  if (logged_refusals_.size() < kMaxRefusedKinds && logged_refusals_.insert(label).second)
    log_line(fmt::format("leaving out pid {} and all like it: {}", pid, with_fix(*blame)));
  for (const pid_t waiting : examiners_.take_back_questions()) ask_unless_refused(waiting);
}

void Supervisor::take(Examiners::Answer answer) {
  const pid_t pid = answer.pid;
  unreadable_.erase(pid);
  if (!scanner_.knows(pid)) return;
  if (!answer.found) {
    const Error& error = answer.found.error();
    const bool is_denied = error.kind == ErrorKind::denied;
    unreadable_[pid] = {error.message,
                        is_denied ? std::nullopt : std::optional(Deadline::after(kUnreadableNs))};
    if (is_denied && target::we_have_capability(CAP_SYS_PTRACE)) remember_refusal(pid);
    return;
  }
  std::optional<Found>& found = *answer.found;
  if (const auto known = entries_.find(pid); known != entries_.end()) {
    Tracked& tracked = known->second->tracked;
    if (found && found->start_ticks == tracked.found().start_ticks && found->name == tracked.found().name) {
      tracked.update(std::move(*found));
      known->second->planned_at.reset();
      return;
    }
    forget(pid);
  }
  scanner_.set_target(pid, found.has_value());
  if (found) entries_.emplace(pid, std::make_unique<Entry>(Tracked(std::move(*found), shared_)));
}

void Supervisor::forget(pid_t pid) {
  auto node = entries_.extract(pid);
  if (!node) return;
  node.mapped()->tracked.depart();
  if (node.mapped()->tracked.has_worker()) departed_.push_back(std::move(node.mapped()));
}

void Supervisor::plan(Entry& entry) {
  const uint64_t changes = pods_ != nullptr ? pods_->changes() : 0;
  const std::pair known(changes, pods_ != nullptr ? pods_->doubt() : std::string(kNoApiServer));
  if (std::exchange(entry.planned_at, known) == known) return;
  const Found& found = entry.tracked.found();
  PodFacts facts{.unseen = known.second};
  if (pods_ != nullptr && !(found.pod_uid.empty() && found.container_id.empty()))
    facts.pod = pods_->find(found.pod_uid, found.container_id);
  // The API server can forget a pod before its processes have ended; their names and wishes stay.
  if (!facts.pod && entry.has_pod) return;
  entry.has_pod = facts.pod.has_value();
  if (!entry.has_pod && facts.unseen.empty()) facts.unseen = "the API server has not listed it on this node";
  if (!entry.has_pod && !found.pod_uid.empty())
    facts.pod = guess_pod(
        found, list_folder_at(AT_FDCWD, shared_.config.pod_logs).value_or(std::vector<std::string>()));
  entry.tracked.set_plan(make_plan(shared_.config, found, facts));
}

int64_t Supervisor::hold_back(Entry& entry) {
  Tracked& tracked = entry.tracked;
  const Found& found = tracked.found();
  plan(entry);
  if (found.master != 0) {
    tracked.stay_away(State::in_pool, fmt::format("its master, pid {}, stands for it", found.master));
    return kScanNs;
  }
  if (pods_ != nullptr && !found.pod_uid.empty() && !entry.has_pod && !tracked.has_worker()) {
    const ApiState api = pods_->status().state;
    const int64_t timeout_ns = api == ApiState::connecting ? kSlowApiTimeoutNs : kPodTimeoutNs;
    if (api != ApiState::failed && monotonic_ns() - entry.found_ns < timeout_ns) {
      tracked.stay_away(State::waiting, "for the API server to name its pod");
      return 2 * kSoonNs;
    }
  }
  if (tracked.apply_refusals() || tracked.has_worker()) return kScanNs;
  if (const int64_t wait_ns = tracked.wait_ns(); wait_ns > 0) {
    tracked.show_wait();
    return wait_ns;
  }
  if (const int64_t age_ns = tracked.age_ns(); age_ns >= 0 && age_ns < kYoungNs) {
    tracked.stay_away(State::waiting, "it has only just started");
    return kYoungNs - age_ns;
  }
  return 0;
}

void Supervisor::start_workers() {
  size_t workers = 0;
  size_t attaching = 0;
  for (const auto& [pid, entry] : entries_) {
    workers += entry->tracked.has_worker() ? 1 : 0;
    attaching += entry->tracked.has_just_started() ? 1 : 0;
  }
  int64_t soonest_ns = 2 * kScanNs;
  for (const auto& [pid, entry] : entries_) {
    if (const int64_t wait_ns = hold_back(*entry); wait_ns > 0) {
      soonest_ns = std::min(soonest_ns, wait_ns);
    } else if (workers >= shared_.config.max_targets) {
      entry->tracked.stay_away(State::waiting,
                               fmt::format("`max-targets` is {}", shared_.config.max_targets));
    } else if (attaching >= kAttachesAtOnce) {
      soonest_ns = std::min(soonest_ns, kSoonNs);
    } else {
      entry->tracked.start_worker();
      ++workers;
      ++attaching;
    }
  }
  next_start_ = Deadline::after(soonest_ns);
}

bool Supervisor::wait_and_listen(int64_t longest_ns, const std::vector<int>& other_fds) {
  std::vector<Tracked*> working;
  working.reserve(entries_.size() + departed_.size());
  for (const auto& [pid, entry] : entries_) {
    if (entry->tracked.has_worker()) working.push_back(&entry->tracked);
  }
  for (const auto& entry : departed_) working.push_back(&entry->tracked);
  std::vector<pollfd> fds;
  fds.reserve(working.size() + other_fds.size());
  for (const Tracked* tracked : working) fds.push_back({tracked->fd(), POLLIN, 0});
  for (const int fd : other_fds) fds.push_back({fd, POLLIN, 0});
  poll(fds.data(), fds.size(), static_cast<int>((longest_ns + kMillisecond - 1) / kMillisecond));

  bool ended = false;
  for (size_t i = 0; i < working.size(); ++i) {
    if (fds[i].revents == 0) continue;
    working[i]->listen();
    ended = ended || !working[i]->has_worker();
  }
  std::erase_if(departed_, [](const auto& entry) { return !entry->tracked.has_worker(); });
  return ended;
}

void Supervisor::pass_on_trigger() {
  for (const auto& [pid, entry] : entries_) entry->tracked.pass_on_trigger();
}

void Supervisor::finish_by(Deadline deadline) {
  while (!entries_.empty()) forget(entries_.begin()->first);
  while (!departed_.empty() && !deadline.passed())
    wait_and_listen(std::min(deadline.remaining_ns(), kSoonNs), {});
  if (!departed_.empty())
    log_line(
        fmt::format("workers that did not end in time, and lose their last samples: {}", departed_.size()));
  departed_.clear();
  ChildProcess::reap_abandoned();
}

Status Supervisor::status() const {
  Status status{.scan_ns = scan_ns_,
                .scans = scans_,
                .scanned = scanner_.known(),
                .unexamined = examiners_.unanswered(),
                .totals = shared_.totals};
  if (pods_ != nullptr) status.api = pods_->status();
  for (const auto& [pid, unreadable] : unreadable_) status.unreadable.emplace_back(pid, unreadable.reason);
  status.processes.reserve(entries_.size());
  for (const auto& [pid, entry] : entries_) status.processes.push_back(entry->tracked.status());
  return status;
}

}  // namespace hotprobe::agent
