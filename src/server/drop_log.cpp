#include "server/drop_log.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "profile/dimensions.h"
#include "server/limits.h"

namespace hotprobe::server {
namespace {

constexpr int64_t kLinesApartNs = 60 * kSecond;
constexpr size_t kMaxServicesKept = 10'000;
constexpr size_t kMaxServicesNamed = 10;

std::string headline(Drop kind, uint64_t count) {
  switch (kind) {
    case Drop::size:
      return fmt::format("dropped {} profiles for --max-size, the oldest of the largest services", count);
    case Drop::age:
      return fmt::format("dropped {} profiles for --retention", count);
    case Drop::path:
      return fmt::format("put {} samples under {}, because a service has at most {} endpoints", count,
                         profile::kOtherPaths, kMaxEndpoints);
    case Drop::refusal:
      break;
  }
  return fmt::format("refused {} uploads", count);
}

}  // namespace

void DropLog::add(Drop kind, const std::string& service, uint64_t count, std::string cause) {
  if (count == 0) return;
  const std::lock_guard lock(mutex_);
  totals_[std::to_underlying(kind)] += count;
  News& news = news_[std::to_underlying(kind)];
  news.count += count;
  news.last_cause = std::move(cause);
  if (news.services.size() < kMaxServicesKept || news.services.contains(service))
    news.services[service] += count;
}

DropCounts DropLog::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

std::string DropLog::line_for(Drop kind, const News& news) {
  std::vector<std::pair<std::string, uint64_t>> services(news.services.begin(), news.services.end());
  std::ranges::stable_sort(services, std::greater(), [](const auto& service) { return service.second; });
  services.resize(std::min(services.size(), kMaxServicesNamed));
  std::string line = headline(kind, news.count);
  std::string_view separator = ": ";
  uint64_t unnamed = news.count;
  for (const auto& [name, count] : services) {
    line += fmt::format("{}{} of '{}'", std::exchange(separator, ", "), count, printable(name));
    unnamed -= count;
  }
  if (unnamed > 0) line += fmt::format(", {} of others", unnamed);
  return news.last_cause.empty() ? line : line + "; the last because " + printable(news.last_cause);
}

std::vector<std::string> DropLog::take_lines(bool all) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines;
  for (size_t kind = 0; kind < kDropKinds; ++kind) {
    News& news = news_[kind];
    if (news.count == 0 || (!all && monotonic_ns() < news.due_ns)) continue;
    lines.push_back(line_for(static_cast<Drop>(kind), news));
    news = {.due_ns = monotonic_ns() + kLinesApartNs};
  }
  return lines;
}

}  // namespace hotprobe::server
