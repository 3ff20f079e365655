#include "analysis/requests.h"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "analysis/endpoints.h"
#include "analysis/finding.h"
#include "analysis/gc_totals.h"
#include "base/text.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kSlowestKept = 100;
constexpr size_t kSlowestOfEndpoint = 10;
constexpr size_t kMostKept = 1000;
constexpr size_t kMaxEnds = 50'000;
constexpr size_t kMaxEarlyRequests = 20'000;
constexpr size_t kMaxEarlySteps = 10'000;
constexpr size_t kMaxQueries = 10'000;
constexpr size_t kMaxCallersOfQuery = 16;

std::string method_at(StackId node, const CallTree& tree, const ActivityClassifier& classifier) {
  const StackId own = classifier.user_node(node);
  return node == kEmptyStack ? "" : tree.leaf(own != kEmptyStack ? own : node).name();
}

// A sample stands for a whole period, which can begin before its request. Only threads that work side by
// side can add up to more than the request took.
void fit_samples_into(TimedRequest& request) {
  std::map<std::pair<uint64_t, RequestStep::Kind>, int64_t> sums_ns;
  for (const RequestStep& step : request.steps) sums_ns[{step.thread, step.kind}] += step.duration_ns;
  for (RequestStep& step : request.steps) {
    const int64_t sum_ns = sums_ns.at({step.thread, step.kind});
    if (step.thread == 0 || sum_ns <= request.duration_ns) continue;
    step.duration_ns =
        static_cast<int64_t>(static_cast<double>(step.duration_ns) * share_of(request.duration_ns, sum_ns));
  }
}

// `steps` are in order.
void add_sampled_queries(std::vector<RequestStep>& steps) {
  std::set<std::string> reported;
  for (const RequestStep& step : steps) {
    if (step.kind == RequestStep::Kind::query) reported.insert(step.name);
  }
  std::vector<RequestStep> all;
  std::optional<size_t> open;
  for (RequestStep& step : steps) {
    if (open && all[*open].name != step.query) open.reset();
    if (!open && !step.query.empty() && !reported.contains(step.query)) {
      open = all.size();
      all.push_back({RequestStep::Kind::query, step.start_ns, 0, step.query, std::string(kSampledStatus)});
    }
    if (open) all[*open].duration_ns += step.duration_ns;
    all.push_back(std::move(step));
  }
  steps = std::move(all);
}

}  // namespace

std::string_view to_string(RequestStep::Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>({"query", "cpu", "blocked"});
  return kNames[std::to_underlying(kind)];
}

int64_t TimedRequest::time_ns(RequestStep::Kind kind) const {
  int64_t sum = 0;
  for (const RequestStep& step : steps) sum += step.kind == kind ? step.duration_ns : 0;
  return sum;
}

size_t TimedRequest::count(RequestStep::Kind kind) const {
  return std::ranges::count(steps, kind, &RequestStep::kind);
}

void RequestTable::learn_aliases(const Recording& chunk) {
  if (aliases_.size() > kMaxEarlyRequests) aliases_.clear();
  for (const Context& context : chunk.contexts) {
    if (context.trace_id.empty() && context.parent != kNoContext)
      aliases_[context.span_id] = chunk.outermost(context.parent);
  }
}

void RequestTable::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes,
                       const ActivityClassifier& classifier) {
  learn_aliases(chunk);
  std::unordered_set<std::string> ended;
  for (const Span& span : chunk.spans) {
    const Labels& attributes = chunk.label_sets[span.attributes];
    if (!is_request_or_query(attributes) || attributes.at(kActivity) == kQueryWaitActivity) continue;
    if (attributes.contains(kStandsFor)) count_ += stands_for(attributes);
    if (span.context == kNoContext) continue;
    const auto alias = aliases_.find(chunk.outermost(span.context).span_id);
    const Context& context = alias != aliases_.end() ? alias->second : chunk.outermost(span.context);
    const std::string status(attribute_text(attributes, kStatus));
    if (attributes.at(kActivity) == kRequestActivity) {
      ++count_;
      ended.insert(context.span_id);
      ends_ns_.push_back(span.end_ns);
      if (ends_ns_.size() > kMaxEnds) ends_ns_.pop_front();
      TimedRequest& request = requests_[context.span_id] = {span.name, status, context, span.start_ns,
                                                            span.end_ns - span.start_ns};
      if (auto early = early_steps_.extract(context.span_id)) request.steps = std::move(early.mapped());
    } else if (const auto request = requests_.find(context.span_id); request != requests_.end()) {
      request->second.steps.push_back(
          {RequestStep::Kind::query, span.start_ns, span.end_ns - span.start_ns, span.name, status});
    }
  }
  if (!keeps_all_) drop_fast_ones();
  // An excerpt has lost the count by which a capture shows that it asks for requests.
  const bool may_get_requests = keeps_all_ || count_ > 0 || chunk.usage.requests;
  for (const Sample& sample : chunk.samples) {
    const bool is_blocked = sample.event == Event::wall && sample.state == ThreadState::waiting;
    if (!may_get_requests || sample.context == kNoContext || (sample.event != Event::cpu && !is_blocked))
      continue;
    const std::string& id = chunk.outermost(sample.context).span_id;
    const auto request = requests_.find(id);
    if (request == requests_.end() && ended.contains(id)) continue;
    if (request == requests_.end() && !early_steps_.contains(id)) early_order_.push_back(id);
    std::vector<RequestStep>& steps = request != requests_.end() ? request->second.steps : early_steps_[id];
    if (request != requests_.end() || steps.size() < kMaxEarlySteps)
      steps.push_back({is_blocked ? RequestStep::Kind::blocked : RequestStep::Kind::cpu, sample.time_ns,
                       sample.weight, method_at(nodes[sample.stack], tree, classifier), "",
                       std::string(attribute_text(chunk.label_sets[sample.labels], kQueryLabel)),
                       sample.thread == kNoThread ? 0 : chunk.threads[sample.thread].id});
  }
  for (; early_order_.size() > kMaxEarlyRequests; early_order_.pop_front())
    early_steps_.erase(early_order_.front());
}

void RequestTable::drop_fast_ones() {
  if (requests_.size() <= kSlowestKept) return;
  std::vector<std::pair<int64_t, std::string>> slowest;
  slowest.reserve(requests_.size());
  for (const auto& [id, request] : requests_) slowest.emplace_back(request.duration_ns, id);
  std::ranges::sort(slowest, std::greater());
  std::map<std::string, size_t> by_endpoint;
  size_t kept = 0;
  for (const auto& [duration_ns, id] : slowest) {
    const bool leads_endpoint = ++by_endpoint[requests_.at(id).name] <= kSlowestOfEndpoint;
    if (kept < (leads_endpoint ? kMostKept : kSlowestKept)) {
      ++kept;
    } else {
      requests_.erase(id);
    }
  }
}

size_t RequestTable::ended_between(int64_t from_ns, int64_t to_ns) const {
  return std::ranges::count_if(ends_ns_, [&](int64_t end_ns) { return end_ns >= from_ns && end_ns < to_ns; });
}

std::vector<TimedRequest> RequestTable::slowest_first(int64_t least_ns) const {
  std::vector<TimedRequest> rows;
  for (const auto& [id, request] : requests_) {
    if (request.duration_ns < least_ns) continue;
    std::ranges::stable_sort(rows.emplace_back(request).steps, {}, &RequestStep::start_ns);
    fit_samples_into(rows.back());
    add_sampled_queries(rows.back().steps);
  }
  std::ranges::sort(rows, {},
                    [](const TimedRequest& row) { return std::pair(-row.duration_ns, row.start_ns); });
  return rows;
}

std::optional<double> HotQuery::per_request() const {
  return count && requests > 0 ? std::optional(static_cast<double>(*count) / static_cast<double>(requests))
                               : std::nullopt;
}

bool HotQuery::is_http() const {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"HTTP ", "GET ", "POST ", "PUT ", "PATCH ", "HEAD "});
  const bool is_delete = name.starts_with("DELETE ") && std::ranges::count(name, ' ') == 1;
  return is_delete ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

QueryTable::Entry& QueryTable::entry_for(const std::string& name, const Labels& labels) {
  std::pair key(name, endpoint_of(labels));
  if (entries_.size() >= kMaxQueries && !entries_.contains(key)) key = {"(other queries)", ""};
  return entries_.try_emplace(key, Entry{{key.first, key.second}}).first->second;
}

void QueryTable::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes,
                     const ActivityClassifier& classifier) {
  for (const Span& span : chunk.spans) {
    const Labels& attributes = chunk.label_sets[span.attributes];
    const std::string_view activity = attribute_text(attributes, kActivity);
    if (activity == kQueryWaitActivity) {
      HotQuery& query = entry_for(span.name, attributes).told;
      ++query.spans;
      query.estimated_count = query.estimated_count.value_or(0) + stands_for(attributes);
      query.waits_ns += span.end_ns - span.start_ns;
      if (stands_for(attributes) == 1) {
        ++query.long_waits;
        query.long_waits_ns += span.end_ns - span.start_ns;
      }
      query.longest_ns = std::max(query.longest_ns.value_or(0), span.end_ns - span.start_ns);
      continue;
    }
    // A traced call has its query beside its name.
    const bool is_call = attributes.contains(kQueryLabel);
    if (activity != kQueryActivity && !is_call) continue;
    Entry& entry = entry_for(is_call ? attributes.at(kQueryLabel) : span.name, attributes);
    entry.is_thinned = entry.is_thinned || attributes.contains(kThinned);
    HotQuery& query = entry.told;
    ++query.spans;
    query.count = query.count.value_or(0) + 1;
    query.time_ns += span.end_ns - span.start_ns;
    query.longest_ns = std::max(query.longest_ns.value_or(0), span.end_ns - span.start_ns);
    const std::string& request = chunk.outermost(span.context).span_id;
    if (!request.empty() && std::exchange(entry.last_request, request) != request) ++query.requests;
  }
  for (const Sample& sample : chunk.samples) {
    const Labels& labels = chunk.label_sets[sample.labels];
    if (sample.event > Event::wall || !labels.contains(kQueryLabel)) continue;
    Entry& entry = entry_for(labels.at(kQueryLabel), labels);
    (sample.event == Event::cpu ? entry.cpu_ns : entry.wall_ns) += sample.weight;
    StackId own = classifier.user_node(nodes[sample.stack]);
    if (own == kEmptyStack || !is_user_frame(tree.leaf(own), tree.rules())) continue;
    // The tree may have left the lines out.
    const std::string method = tree.leaf(own).name();
    own = sample.stack;
    while (own != kEmptyStack && chunk.frames[chunk.stacks[own].frame].name() != method)
      own = chunk.stacks[own].caller;
    const Frame* frame = own != kEmptyStack ? &chunk.frames[chunk.stacks[own].frame] : nullptr;
    const std::pair caller(method, frame != nullptr && frame->line != 0
                                       ? fmt::format("{}:{}", base_name(frame->file), frame->line)
                                       : "");
    if (entry.callers.size() < kMaxCallersOfQuery || entry.callers.contains(caller))
      entry.callers[caller] += sample.weight;
  }
}

std::vector<HotQuery> QueryTable::longest_first() const {
  std::vector<HotQuery> rows;
  rows.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    HotQuery& row = rows.emplace_back(entry.told);
    if (!row.count) row.time_ns = std::max(entry.wall_ns, entry.cpu_ns);
    if (entry.is_thinned) row.count.reset();
    if (!entry.callers.empty())
      std::tie(row.method, row.place) =
          std::ranges::max_element(entry.callers, {}, [](const auto& each) { return each.second; })->first;
  }
  std::ranges::stable_sort(rows, std::greater(), &HotQuery::time_ns);
  return rows;
}

}  // namespace hotprobe::analysis
