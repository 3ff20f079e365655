#include "analysis/endpoints.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "profile/endpoint_path.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

// A file can hold the paths of many captures, or paths with ids.
constexpr size_t kMaxEndpoints = 10'000;
constexpr std::string_view kOthersName = "(other endpoints)";

}  // namespace

std::string endpoint_of(const Labels& labels) {
  const auto method = labels.find(kMethodLabel);
  const auto path = labels.find(kPathLabel);
  return method == labels.end() || path == labels.end() ? "" : method->second + ' ' + path->second;
}

void EndpointTable::add(const Recording& chunk) {
  std::vector<HotEndpoint*> rows(chunk.label_sets.size());
  for (const Sample& sample : chunk.samples) {
    if (sample.labels == kNoLabels) continue;
    HotEndpoint*& row = rows[sample.labels];
    if (row == nullptr) {
      std::string name = endpoint_of(chunk.label_sets[sample.labels]);
      if (name.empty()) continue;
      if (endpoints_.size() >= kMaxEndpoints && !endpoints_.contains(name)) name = kOthersName;
      row = &endpoints_.try_emplace(name, HotEndpoint{name}).first->second;
    }
    row->samples += sample.count;
    if (sample.event == Event::cpu) row->cpu_ns += sample.weight;
    if (sample.event != Event::wall) continue;
    row->wall_ns += sample.weight;
    if (sample.state == ThreadState::runnable) row->runnable_ns += sample.weight;
    if (sample.state == ThreadState::waiting) row->waiting_ns += sample.weight;
  }
}

std::vector<HotEndpoint> EndpointTable::busiest_first() const {
  std::vector<HotEndpoint> rows;
  rows.reserve(endpoints_.size());
  for (const auto& [name, row] : endpoints_) rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(),
                           [](const HotEndpoint& row) { return std::max(row.wall_ns, row.cpu_ns); });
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
