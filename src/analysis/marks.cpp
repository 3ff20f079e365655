#include "analysis/marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "analysis/activity.h"
#include "analysis/gc_totals.h"
#include "base/text.h"
#include "profile/marks.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kMaxAwaitGroups = 40;
constexpr size_t kMaxSearches = 100;
constexpr size_t kMaxTriggers = 20;
constexpr size_t kMaxMarkedFindings = 6;
constexpr auto kRoleNames =
    std::to_array<std::string_view>({"", "semaphore", "database", "http", "connection"});

Labels attributes_of(const Site& site) {
  return {{"function", site.method},
          {"file", site.file},
          {"line", std::to_string(site.line)},
          {"endpoint", site.endpoint}};
}

Site site_in(const Labels& attributes) {
  return {std::string(attribute_text(attributes, "function")),
          std::string(attribute_text(attributes, "file")),
          static_cast<uint32_t>(attribute_number(attributes, "line").value_or(0)),
          std::string(attribute_text(attributes, "endpoint"))};
}

PendingAwaits pending_of(const AwaitGroup& group, FrameRules rules) {
  PendingAwaits pending{{.endpoint = group.endpoint}, role_of(group.awaited, "", rules), group.awaited};
  for (const Frame& frame : std::views::reverse(group.frames)) {
    if (is_user_frame(frame, rules)) {
      pending.site = {frame.name(), frame.file, frame.line, group.endpoint};
      break;
    }
    pending.call = frame.name();
    const Role role = role_of(pending.call, frame.module, rules);
    if (role == Role::dispatching) break;
    pending.role = std::max(pending.role, role);
  }
  return pending;
}

PendingAwaits pending_in(const Labels& attributes) {
  const auto* role = std::ranges::find(kRoleNames, attribute_text(attributes, "role"));
  return {site_in(attributes),
          role == kRoleNames.end() ? Role::none : static_cast<Role>(role - kRoleNames.begin()),
          std::string(attribute_text(attributes, "call")),
          std::min<uint64_t>(attribute_number(attributes, "count").value_or(0), UINT32_MAX)};
}

Finding deadlock_in(const Labels& attributes) {
  const std::vector<std::string_view> threads = split(attribute_text(attributes, "threads"), '\n');
  Finding finding = deadlock_of(threads.size());
  finding.site = site_in(attributes);
  finding.evidence.assign(threads.begin(), threads.end());
  return finding;
}

Finding finding_of_end(const Labels& attributes) {
  const bool is_oom = attribute_text(attributes, kEndKind) == kEndedByOomKill;
  const std::string_view who = attributes.contains(kEndOfWorker) ? "a worker" : "the process";
  return {.kind = is_oom ? kind::kOomKill : kind::kCrash,
          .title = is_oom ? fmt::format("OOM kill: {} ran out of memory", who)
                          : fmt::format("Crash: {} has ended", who),
          .evidence = {std::string(attribute_text(attributes, kEndText))},
          .advice = is_oom ? "Find what grew. Raise the memory limit only if it needs all that at once."
                           : "Its own log has the error. The last samples show what it was doing.",
          .next = {"report", {"--view", is_oom ? "memory" : "stacks"}}};
}

}  // namespace

Finding deadlock_of(size_t threads) {
  return {.kind = kind::kDeadlock,
          .title = fmt::format("Deadlock: {} threads wait for each other's locks", threads),
          .advice =
              "Take these locks in the same order everywhere. Unless a wait has a time-out, only a restart "
              "frees the threads.",
          .next = {"dump"}};
}

bool add_awaits(Recording& chunk, int64_t time_ns, std::span<const AwaitGroup> groups, FrameRules rules) {
  add_mark(chunk, kAwaitSearchSpan, time_ns, {});
  std::vector<PendingAwaits> all;
  std::map<Role, uint64_t> counts;
  for (const AwaitGroup& group : groups)
    counts[all.emplace_back(pending_of(group, rules)).role] += group.count;
  // As many wait as are being made: the other side is slow to accept, and no pool is full.
  const bool are_being_made = 2 * counts[Role::connecting] >= counts[Role::connection];
  size_t added = 0;
  bool has_queue = false;
  for (size_t at = 0; at < groups.size(); ++at) {
    const AwaitGroup& group = groups[at];
    PendingAwaits& pending = all[at];
    if (pending.role == Role::connection && are_being_made) pending.role = Role::none;
    has_queue = has_queue || (group.count > 1 && !group.endpoint.empty() &&
                              (pending.role == Role::semaphore || pending.role == Role::connection));
    if ((pending.site.method.empty() && group.endpoint.empty()) || ++added > kMaxAwaitGroups) continue;
    Labels attributes = attributes_of(pending.site);
    attributes["call"] = pending.call;
    attributes["count"] = std::to_string(group.count);
    if (pending.role <= Role::connection) attributes["role"] = kRoleNames[std::to_underlying(pending.role)];
    add_mark(chunk, kAwaitSpan, time_ns, std::move(attributes));
  }
  return has_queue;
}

void add_deadlock(Recording& chunk, int64_t time_ns, const Finding& deadlock) {
  Labels attributes = attributes_of(deadlock.site);
  for (const std::string& line : deadlock.evidence)
    attributes["threads"] += (attributes["threads"].empty() ? "" : "\n") + printable(line);
  add_mark(chunk, kDeadlockSpan, time_ns, std::move(attributes));
}

void Marks::add_finding(Finding finding) {
  if (findings_.size() < kMaxMarkedFindings &&
      std::ranges::count(findings_, finding.evidence, &Finding::evidence) == 0)
    findings_.push_back(std::move(finding));
}

void Marks::add(const Recording& chunk) {
  // Marks can share their attributes, so an upload could have one text copied again and again.
  constexpr size_t kMaxBytesOfChunk = 8 << 20;
  size_t bytes = 0;
  for (const Span& span : chunk.spans) {
    if (span.thread != kNoThread || span.start_ns != span.end_ns) continue;
    const Labels& attributes = chunk.label_sets[span.attributes];
    if (span.name == kAwaitSpan || span.name == kTriggerSpan || span.name == kDeadlockSpan ||
        span.name == kEndSpan) {
      for (const auto& [name, value] : attributes) bytes += name.size() + value.size();
      if (bytes > kMaxBytesOfChunk) break;
    }
    if (span.name == kAwaitSearchSpan) {
      searches_.push_back({span.start_ns});
      if (searches_.size() > kMaxSearches) searches_.pop_front();
    } else if (span.name == kAwaitSpan && !searches_.empty()) {
      std::vector<PendingAwaits>& groups = searches_.back().groups;
      if (groups.size() < kMaxAwaitGroups) groups.push_back(pending_in(attributes));
    } else if (span.name == kTriggerSpan) {
      triggers_.push_back({span.start_ns, std::string(attribute_text(attributes, kTriggerRule)),
                           std::string(attribute_text(attributes, kTriggerCause))});
      if (triggers_.size() > kMaxTriggers) triggers_.pop_front();
    } else if (span.name == kDeadlockSpan) {
      add_finding(deadlock_in(attributes));
    } else if (span.name == kEndSpan) {
      const std::string_view how = attribute_text(attributes, kEndKind);
      if (how == kEndedByOomKill || how == kEndedInCrash) add_finding(finding_of_end(attributes));
    }
  }
}

}  // namespace hotprobe::analysis
