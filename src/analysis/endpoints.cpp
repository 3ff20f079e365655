#include "analysis/endpoints.h"

#include <fnmatch.h>

#include <algorithm>

#include <cmath>

#include "analysis/gc_totals.h"
#include "base/text.h"
#include "profile/endpoint_path.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

// A file can hold the paths of many captures, or paths with ids.
constexpr size_t kMaxEndpoints = 10'000;
constexpr std::string_view kOthersName = "(other endpoints)";
constexpr double kDurationStep = 1.01;
constexpr uint64_t kRequestsToWarmUp = 10;

}  // namespace

std::string endpoint_of(const Labels& labels) {
  const auto method = labels.find(kMethodLabel);
  const auto path = labels.find(kPathLabel);
  return method == labels.end() || path == labels.end() ? "" : method->second + ' ' + path->second;
}

uint64_t stands_for(const Labels& attributes) {
  return parse_number<uint32_t>(attribute_text(attributes, kStandsFor)).value_or(1);
}

void Durations::add(int64_t duration_ns) {
  ++count_;
  sum_ns_ += static_cast<double>(duration_ns);
  longest_ns_ = std::max(longest_ns_, duration_ns);
  ++counts_[static_cast<int>(
      std::ceil(std::log(std::max<int64_t>(duration_ns, 1)) / std::log(kDurationStep)))];
}

uint64_t Durations::count_above(int64_t duration_ns) const {
  uint64_t above = 0;
  for (const auto& [logarithm, count] : counts_)
    above += std::pow(kDurationStep, logarithm) > static_cast<double>(duration_ns) ? count : 0;
  return above;
}

std::optional<int64_t> Durations::mean_ns() const {
  return count_ > 0 ? std::optional(std::llround(sum_ns_ / static_cast<double>(count_))) : std::nullopt;
}

std::optional<int64_t> Durations::quantile_ns(double quantile) const {
  double left = quantile * static_cast<double>(count_);
  for (const auto& [logarithm, count] : counts_) {
    left -= static_cast<double>(count);
    if (left <= 0)
      return std::llround(std::min(std::pow(kDurationStep, logarithm), static_cast<double>(longest_ns_)));
  }
  return std::nullopt;
}

HotEndpoint* EndpointTable::row_for(const Labels& labels) {
  std::string name = endpoint_of(labels);
  if (name.empty()) return nullptr;
  if (endpoints_.size() >= kMaxEndpoints && !endpoints_.contains(name)) name = kOthersName;
  return &endpoints_.try_emplace(name, HotEndpoint{name}).first->second;
}

void EndpointTable::add(const Recording& chunk) {
  for (const Span& span : chunk.spans) {
    const Labels& attributes = chunk.label_sets[span.attributes];
    HotEndpoint* row =
        attribute_text(attributes, kActivity) == kRequestActivity ? row_for(attributes) : nullptr;
    if (row == nullptr) continue;
    const int64_t duration_ns = span.end_ns - span.start_ns;
    is_thinned_ = is_thinned_ || attributes.contains(kThinned);
    if (attributes.contains(kMetBySamples)) has_partial_row_ = row->is_partial = true;
    row->requests = row->requests.value_or(0) + stands_for(attributes);
    if (attributes.contains(kStandsFor)) continue;
    row->request_ns += duration_ns;
    row->longest_ns = std::max(row->longest_ns.value_or(0), duration_ns);
    if (attribute_text(attributes, kStatus) != kUnfinishedStatus && !attributes.contains(kMetBySamples))
      row->durations.add(duration_ns);
    if (!row->warm_ns && row->durations.count() == kRequestsToWarmUp) row->warm_ns = span.end_ns;
  }
  std::vector<HotEndpoint*> rows(chunk.label_sets.size());
  for (const Sample& sample : chunk.samples) {
    if (sample.labels == kNoLabels) continue;
    HotEndpoint*& row = rows[sample.labels];
    if (row == nullptr) row = row_for(chunk.label_sets[sample.labels]);
    if (row == nullptr) continue;
    row->samples += sample.count;
    if (sample.event == Event::cpu) row->cpu_ns += sample.weight;
    if (sample.event != Event::wall) continue;
    row->wall_ns += sample.weight;
    if (sample.state == ThreadState::runnable) row->runnable_ns += sample.weight;
    if (sample.state == ThreadState::waiting) row->waiting_ns += sample.weight;
  }
}

const HotEndpoint* EndpointTable::find(const std::string& name) const {
  const auto found = endpoints_.find(name);
  return found != endpoints_.end() ? &found->second : nullptr;
}

std::vector<HotEndpoint> EndpointTable::busiest_first() const {
  std::vector<HotEndpoint> rows;
  rows.reserve(endpoints_.size());
  for (const auto& [name, row] : endpoints_) {
    rows.push_back(row);
    if (is_thinned_ || row.is_partial) rows.back().requests.reset();
    if (row.is_partial) rows.back().durations = {};
  }
  std::ranges::stable_sort(rows, std::greater(), [](const HotEndpoint& row) {
    return std::max({row.wall_ns, row.cpu_ns, row.request_ns});
  });
  return rows;
}

bool endpoint_matches(std::string_view pattern, const Labels& labels) {
  if (endpoint_of(labels).empty()) return false;
  std::string_view path = trim(pattern);
  if (!path.starts_with('/') && path.contains(' ') &&
      to_lower(take_word(path)) != to_lower(labels.at(kMethodLabel)))
    return false;
  path = trim(path);
  const auto fits = [](const std::string& wanted, const std::string& saved) {
    return wanted == saved || fnmatch(wanted.c_str(), saved.c_str(), FNM_NOESCAPE) == 0;
  };
  // The pattern may be a path from a log, and so may the label of an imported profile.
  const std::string& saved = labels.at(kPathLabel);
  return fits(std::string(path), saved) || fits(fold_path(path), saved) ||
         fits(std::string(path), fold_path(saved));
}

}  // namespace hotprobe::analysis
