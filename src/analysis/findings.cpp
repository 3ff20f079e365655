#include "analysis/findings.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "profile/memory.h"
#include "profile/shared_names.h"
#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

// A fault must last for a fifth of the capture, or for this long.
constexpr int64_t kLongEnoughNs = 5 * kSecond;
constexpr double kLongEnoughShare = 0.2;
constexpr double kStarvedPoolShare = 0.7;
constexpr double kCrowdOfBlocked = 4;       // times the least
constexpr double kThreadsOnOneLock = 2.75;  // 3, less what a mean over time loses
constexpr double kGcShare = 0.1;
constexpr double kThrottledShare = 0.2;
constexpr double kShareWithoutCore = 1.0 / 3;
constexpr size_t kMaxHolders = 1000;
constexpr size_t kMaxPerKind = 3;

int64_t duration_of(const Recording& facts) {
  return std::max<int64_t>(0, facts.end_ns - facts.start_ns);
}

// The part of the capture in which a condition held.
struct Spell {
  std::vector<std::pair<int64_t, int64_t>> windows;
  int64_t duration_ns = 0;
  bool long_enough = false;

  Spell(const Recording& facts, const auto& holds) {
    constexpr int64_t kWindows = 50;
    const int64_t window_ns = duration_of(facts) / kWindows;
    for (int64_t i = 0; i < kWindows && window_ns > 0; ++i) {
      if (!holds(i * window_ns, (i + 1) * window_ns)) continue;
      windows.emplace_back(i * window_ns, (i + 1) * window_ns);
      duration_ns += window_ns;
    }
    long_enough = duration_ns >= kLongEnoughNs || share_of(windows.size(), kWindows) >= kLongEnoughShare;
  }

  // The median, so that the edges of the spell do not lower it.
  double typical(const Timeline& timeline) const {
    std::vector<double> levels;
    levels.reserve(windows.size());
    for (const auto& [from, to] : windows) levels.push_back(timeline.level(from, to));
    std::ranges::sort(levels);
    return levels.empty() ? 0 : levels[levels.size() / 2];
  }

  std::string describe(const Recording& facts) const {
    return fmt::format("for {} of {}", format_duration(duration_ns), format_duration(duration_of(facts)));
  }
};

// "Shop.Orders.Get calls System.Threading.Tasks.Task.Wait"
std::string describe_call(const CallTree& tree, StackId site, StackId node) {
  if (node == site) return tree.leaf(site).name();
  return fmt::format("{}, in {}", tree.leaf(site).name(), tree.path(node)[tree.depth(site)]->name());
}

// "Thread.Sleep < Shop.Log.Write (Log.cs:8) < Shop.Api.Get (Api.cs:20)"
std::string_view innermost_of(std::string_view holder) {
  constexpr int kFramesOfHolder = 3;
  size_t end = 0;
  for (int frames = 0; frames < kFramesOfHolder && end != npos; ++frames) end = holder.find(" < ", end + 1);
  return holder.substr(0, end);
}

template <typename Site>
std::vector<const Site*> longest_first(const std::map<FrameId, Site>& sites) {
  std::vector<const Site*> sorted;
  sorted.reserve(sites.size());
  for (const auto& [frame, site] : sites) sorted.push_back(&site);
  std::ranges::stable_sort(sorted, std::greater(), &Site::total_ns);
  sorted.resize(std::min(sorted.size(), kMaxPerKind));
  return sorted;
}

void find_throttling(const Usage& usage, std::vector<Finding>& found) {
  const double share = share_of(usage.throttled_periods, usage.quota_periods);
  if (usage.throttled_periods < 2 || share < kThrottledShare) return;
  found.push_back(
      {.kind = kind::kThrottling,
       .title = fmt::format("CPU throttling: the quota of {:.3g} cores is too small", usage.cpu_limit),
       .evidence = {fmt::format("the kernel held its cgroup back in {} of {} periods ({:.0f}%), for {}",
                                usage.throttled_periods, usage.quota_periods, 100 * share,
                                format_duration(usage.throttled_ns))},
       .advice = "Raise the CPU limit, or cut the work in the hottest methods.",
       .next = {"report", {"--view", "methods"}},
       .lost_ns = usage.throttled_ns});
}

}  // namespace

void Diagnoser::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes,
                    int64_t origin_ns) {
  for (const Counter& counter : chunk.counters) {
    if (counter.name == kPoolQueueCounter) pool_queue_length_ = counter.value;
    if (counter.name == kIdleCoresCounter) {
      idle_shares_ += counter.value;
      ++idle_readings_;
    }
  }
  if (unit_of(chunk, Event::cpu) != Unit::nanoseconds) return;
  classifier_.update(tree);
  std::vector<SpinSuspect*> suspects;
  suspects.reserve(chunk.threads.size());
  for (const Thread& thread : chunk.threads) {
    suspects.emplace_back(&suspects_[thread.id])->thread = thread;
    suspects.back()->thread.start_ns = std::max(thread.start_ns, origin_ns);
  }

  for (const Sample& sample : chunk.samples) {
    if (sample.thread == kNoThread) continue;
    SpinSuspect& suspect = *suspects[sample.thread];
    if (sample.event == Event::cpu) add_cpu(suspect, sample, nodes[sample.stack]);
    if (sample.event != Event::wall) continue;
    if (sample.state == ThreadState::running) {
      suspect.running_ns += sample.weight;
      running_ns_ += sample.weight;
    } else if (sample.state == ThreadState::runnable) {
      suspect.runnable_ns += sample.weight;
      // One that seeks work gives its core away on purpose.
      if (!classifier_.seeks_work(nodes[sample.stack])) {
        runnable_ns_ += sample.weight;
        runnable_looks_ += sample.count;
      }
    }
    add_wall(sample, chunk.label_sets[sample.labels], tree, nodes[sample.stack], sample.time_ns - origin_ns);
  }
  for (const Thread& thread : chunk.threads) {
    if (!thread.ended) continue;
    const auto ended = suspects_.extract(thread.id);
    if (ended && ended_spinners_.size() < kMaxPerKind && is_spinning(ended.mapped(), kLongEnoughNs)) {
      ended_spinners_.push_back(ended.mapped());
    }
  }
  for (const Span& span : chunk.spans) {
    if (span.name != kGcPauseSpan || span.end_ns < span.start_ns) continue;
    ++gc_pauses_;
    gc_pause_ns_ += span.end_ns - span.start_ns;
    longest_gc_pause_ns_ = std::max(longest_gc_pause_ns_, span.end_ns - span.start_ns);
  }
}

void Diagnoser::add_wall(const Sample& sample, const Labels& labels, const CallTree& tree, StackId node,
                         int64_t start_ns) {
  const auto add_wait = [&](std::map<FrameId, WaitSite>& sites) {
    const StackId user_node = classifier_.user_node(node);
    if (user_node == kEmptyStack) return;
    WaitSite& site = sites[tree.nodes()[user_node].frame];
    site.threads.add(start_ns, sample.weight);
    site.total_ns += sample.weight;
    if (labels.contains(kHolderLabel) && site.holders.size() < kMaxHolders)
      site.holders[labels.at(kHolderLabel)] += sample.weight;
    if (sample.weight >= site.longest_ns) {
      site.longest_ns = sample.weight;
      site.node = node;
    }
  };
  const Activity activity = classifier_.activity(node);
  if (classifier_.on_pool_thread(node)) {
    pool_threads_.add(start_ns, sample.weight);
    if (activity == Activity::task_wait) {
      blocked_pool_threads_.add(start_ns, sample.weight);
      add_wait(task_waits_);
    }
  }
  if (activity == Activity::lock_wait) add_wait(lock_waits_);
}

void Diagnoser::add_cpu(SpinSuspect& suspect, const Sample& sample, StackId node) const {
  const StackId site = classifier_.user_node(node);
  if (suspect.lead == 0 && site != suspect.site) {
    suspect.site = site;
    suspect.at_site = suspect.in_own_code = suspect.in_runtime = suspect.in_spin_helpers = 0;
  }
  ++suspect.samples;
  suspect.cpu_ns += sample.weight;
  if (site != suspect.site) {
    --suspect.lead;
    return;
  }
  ++suspect.lead;
  ++suspect.at_site;
  if (node == site || classifier_.activity(node) == Activity::polling) ++suspect.in_own_code;
  if (classifier_.activity(node) == Activity::in_runtime) ++suspect.in_runtime;
  if (classifier_.activity(node) == Activity::spin_wait) ++suspect.in_spin_helpers;
}

bool Diagnoser::is_spinning(const SpinSuspect& suspect, int64_t least_life_ns) const {
  constexpr uint64_t kLeastSamples = 10;
  // A pool thread that serves one kind of request looks the same until it is seen between two of them.
  constexpr uint64_t kLeastSamplesInPool = 200;
  const int64_t life_ns = suspect.thread.end_ns - suspect.thread.start_ns;
  if (suspect.site == kEmptyStack || suspect.samples < kLeastSamples || life_ns < least_life_ns) return false;
  // A spinner that has to wait for a core is still a spinner.
  if (share_of(std::max(suspect.cpu_ns, suspect.running_ns + suspect.runnable_ns), life_ns) < 0.8)
    return false;
  if (share_of(suspect.in_spin_helpers, suspect.samples) >= 0.5) return true;
  if (classifier_.on_pool_thread(suspect.site) && suspect.samples < kLeastSamplesInPool) return false;
  // An inlined Thread.SpinWait shows only as the runtime's native code; but so does allocating.
  const uint64_t in_inlined_waits = gc_pauses_ == 0 ? suspect.in_runtime : 0;
  return suspect.at_site == suspect.samples &&
         share_of(suspect.in_own_code + suspect.in_spin_helpers + in_inlined_waits, suspect.samples) >= 0.95;
}

void Diagnoser::find_starvation(const Recording& facts, const CallTree& tree,
                                std::vector<Finding>& found) const {
  // The pool starts a thread for each core without delay, so fewer blocked threads cannot starve it.
  const double least_blocked = std::max(2.0, facts.usage.cpu_limit) - 0.25;
  const Spell spell(facts, [&](int64_t from, int64_t to) {
    const double blocked = blocked_pool_threads_.level(from, to);
    // The pool makes up for them with more threads, but each new one comes late.
    const double share =
        blocked >= kCrowdOfBlocked * least_blocked ? kStarvedPoolShare / 2 : kStarvedPoolShare;
    return blocked >= least_blocked && blocked >= share * pool_threads_.level(from, to);
  });
  if (!spell.long_enough) return;

  Finding finding{.kind = kind::kStarvation,
                  .title = "Thread-pool starvation: its threads block on tasks",
                  .advice = "Await the task instead of blocking on it.",
                  .next = {"dump"}};
  finding.evidence.push_back(fmt::format("{:.0f} of {:.0f} pool threads were blocked on a task, {}",
                                         spell.typical(blocked_pool_threads_), spell.typical(pool_threads_),
                                         spell.describe(facts)));
  if (pool_queue_length_)
    finding.evidence.push_back(fmt::format("the pool's queue length was {:.0f}", *pool_queue_length_));
  for (const WaitSite* site : longest_first(task_waits_)) {
    const StackId user_node = classifier_.user_node(site->node);
    if (spell.typical(site->threads) < 0.5) continue;
    if (finding.site.method.empty()) {
      finding.site.method = tree.leaf(user_node).name();
      finding.title = fmt::format("Thread-pool starvation: {} blocks on a task", finding.site.method);
    }
    finding.evidence.push_back(fmt::format("{:.0f} in {}", spell.typical(site->threads),
                                           describe_call(tree, user_node, site->node)));
  }
  if (finding.site.method.empty()) {
    finding.evidence.emplace_back(
        "none of your methods is on their stacks: a small handler may be inlined into the framework's call "
        "of it");
  }
  found.push_back(std::move(finding));
}

void Diagnoser::find_contention(const Recording& facts, const CallTree& tree,
                                std::vector<Finding>& found) const {
  for (const WaitSite* site : longest_first(lock_waits_)) {
    const Spell spell(
        facts, [&](int64_t from, int64_t to) { return site->threads.level(from, to) >= kThreadsOnOneLock; });
    if (!spell.long_enough) continue;
    const StackId user_node = classifier_.user_node(site->node);
    const std::string method = tree.leaf(user_node).name();
    found.push_back(
        {.kind = kind::kContention,
         .title = fmt::format("Lock contention: {:.0f} threads wait for a lock in {}",
                              spell.typical(site->threads), method),
         .site = {method},
         .evidence = {fmt::format("they waited in {}, {}", describe_call(tree, user_node, site->node),
                                  spell.describe(facts))},
         .advice = "Find the thread that holds the lock, and move its slow work out of it.",
         .next = {"report", {"--view", "locks"}},
         .lost_ns = site->total_ns});
    if (site->holders.empty()) continue;
    const auto& [holder, time_ns] =
        *std::ranges::max_element(site->holders, {}, [](const auto& entry) { return entry.second; });
    found.back().evidence.push_back(fmt::format("for {:.0f}% of that, its holder was in {}",
                                                100 * share_of(time_ns, site->total_ns),
                                                innermost_of(holder)));
    found.back().advice = "Move the holder's slow work out of the lock.";
  }
}

void Diagnoser::find_spinning(const Recording& facts, const CallTree& tree,
                              std::vector<Finding>& found) const {
  std::map<FrameId, std::vector<const SpinSuspect*>> by_method;
  for (const SpinSuspect& suspect : ended_spinners_)
    by_method[tree.nodes()[suspect.site].frame].push_back(&suspect);
  for (const auto& [id, suspect] : suspects_) {
    if (!is_spinning(suspect, std::min(kLongEnoughNs, duration_of(facts) / 2))) continue;
    by_method[tree.nodes()[suspect.site].frame].push_back(&suspect);
  }
  for (const auto& [frame, spinners] : by_method) {
    const std::string method = tree.frames()[frame].name();
    Finding finding{.kind = kind::kSpinning,
                    .title = spinners.size() == 1 ? fmt::format("Spinning thread: it never leaves {}", method)
                                                  : fmt::format("Spinning threads: {} never leave {}",
                                                                spinners.size(), method),
                    .site = {method},
                    .advice = "Unless this is a long computation, fix the loop's exit or wait on an event.",
                    .next = {"report", {"--callers", method}}};
    for (const SpinSuspect* spinner : std::span(spinners).first(std::min(spinners.size(), kMaxPerKind))) {
      const Thread& thread = spinner->thread;
      const std::string held_up =
          spinner->runnable_ns == 0 ? ""
                                    : ", and waited " + format_duration(spinner->runnable_ns) + " for a core";
      finding.evidence.push_back(fmt::format(
          "thread {}{} used {} of CPU in {}{}; {} of its {} samples are there{}", thread.os_id,
          thread.name.empty() ? "" : " (" + thread.name + ")", format_duration(spinner->cpu_ns),
          format_duration(thread.end_ns - thread.start_ns), held_up, spinner->at_site, spinner->samples,
          spinner->in_spin_helpers == 0 ? "" : fmt::format(", {} in a spin wait", spinner->in_spin_helpers)));
    }
    found.push_back(std::move(finding));
  }
}

void Diagnoser::find_gc_time(const Recording& facts, std::vector<Finding>& found) const {
  const double share = std::min(1.0, share_of(gc_pause_ns_, duration_of(facts)));
  if (share < kGcShare) return;
  found.push_back(
      {.kind = kind::kGcTime,
       .title = fmt::format("Time in GC: the process is paused {:.0f}% of the time", 100 * share),
       .evidence = {fmt::format("{} {} took {} of {}; the longest, {}", format_count(gc_pauses_),
                                gc_pauses_ == 1 ? "pause" : "pauses", format_duration(gc_pause_ns_),
                                format_duration(duration_of(facts)), format_duration(longest_gc_pause_ns_))},
       .advice = "Allocate less in the hot methods, and keep fewer objects alive.",
       .next = {"report", {"--view", "gc"}}});
}

void Diagnoser::find_cpu_shortage(const Recording& facts, std::vector<Finding>& found) const {
  constexpr uint64_t kLeastLooks = 10;
  constexpr double kShareOfOwnCores = 0.55;
  constexpr double kIdleShareOfFullHost = 0.1;
  const Usage& usage = facts.usage;
  // The kernel's figure is exact, but has only the master of a pool.
  const int64_t used_ns = std::max(usage.process_cpu_ns, running_ns_);
  const double share = share_of(runnable_ns_, runnable_ns_ + used_ns);
  if (runnable_looks_ < kLeastLooks || share < kShareWithoutCore ||
      share_of(runnable_ns_, duration_of(facts)) <
          (idle_readings_ > 0 ? kLongEnoughShare / 2 : kLongEnoughShare))
    return;
  // Its threads may also wait for its quota, or for each other.
  const double cores = share_of(used_ns, duration_of(facts));
  if (share_of(usage.throttled_periods, usage.quota_periods) >= kThrottledShare ||
      cores >= kShareOfOwnCores * usage.cpu_limit)
    return;
  const double idle = share_of(idle_shares_, idle_readings_);
  if (idle > kIdleShareOfFullHost) return;
  found.push_back(
      {.kind = kind::kCpuShortage,
       .title =
           fmt::format("The host is short of CPU: threads that have work wait for a core {:.0f}% of the time",
                       100 * share),
       .evidence = {fmt::format("they waited {} for a core, and ran for {}", format_duration(runnable_ns_),
                                format_duration(used_ns)),
                    fmt::format("the process got {:.2g} of the {:.3g} cores that it may use", cores,
                                usage.cpu_limit)},
       .advice =
           "Find what else runs on the host, and move it or raise this process's CPU request or weight.",
       .next = {"report", {"--view", "threads"}},
       .lost_ns = runnable_ns_});
  if (idle_readings_ > 0)
    found.back().evidence.push_back(fmt::format("those cores were idle {:.0f}% of the time", 100 * idle));
}

std::vector<Finding> Diagnoser::findings(const Recording& facts, const CallTree& tree) const {
  std::vector<Finding> found;
  find_starvation(facts, tree, found);
  find_contention(facts, tree, found);
  find_spinning(facts, tree, found);
  find_gc_time(facts, found);
  find_throttling(facts.usage, found);
  find_cpu_shortage(facts, found);
  return found;
}

}  // namespace hotprobe::analysis
