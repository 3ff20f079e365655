#include "server/store.h"

#include <algorithm>

#include "base/text.h"
#include "server/footprint.h"

namespace hotprobe::server {

Sums& Sums::operator+=(const Sums& other) {
  const auto add = [](int64_t& sum, int64_t part) {
    if (__builtin_add_overflow(sum, part, &sum)) sum = INT64_MAX;
  };
  add(profiles, other.profiles);
  add(duration_ns, other.duration_ns);
  add(rows, other.rows);
  add(lost, other.lost);
  add(partial, other.partial);
  for (size_t event = 0; event < weights.size(); ++event) add(weights[event], other.weights[event]);
  return *this;
}

bool Selector::matches(const profile::Labels& series_labels) const {
  return std::ranges::all_of(labels, [&](const auto& wanted) {
    const auto found = series_labels.find(wanted.first);
    return found == series_labels.end() ? wanted.second.empty() : found->second == wanted.second;
  });
}

Result<> QueryLimits::check_time() const {
  // Making a page or JSON of an answer cannot be interrupted, so the time for that is kept free.
  constexpr int64_t kWritingNsForByte = 6;
  const int64_t writing_ns = memory != nullptr ? static_cast<int64_t>(memory->used()) * kWritingNsForByte : 0;
  if (deadline.remaining_ns() <= writing_ns) return too_costly("it takes longer than --query-timeout");
  return {};
}

Result<> QueryLimits::spend(uint64_t bytes) const {
  HP_CHECK(check_time());
  return memory != nullptr ? memory->spend(bytes) : Result<>();
}

void QueryLimits::give_back(uint64_t bytes) const {
  if (memory != nullptr) memory->give_back(bytes);
}

Result<std::vector<Series>> Store::series(const Selector& selector, const QueryLimits& limits) {
  std::vector<Series> all;
  const auto add = [&](Series&& series) -> Result<> {
    if (all.size() == limits.max_series)
      return too_costly(
          fmt::format("more than {} series", format_count(static_cast<int64_t>(limits.max_series))));
    // A label also has a node in its map, and the list grows by doubling.
    HP_CHECK(limits.spend(
        2 * (sizeof(Series) + series.service.size() + series.command.size() + bytes_in(series.labels))));
    all.push_back(std::move(series));
    return {};
  };
  HP_CHECK(each_series(selector, limits, add));
  return all;
}

Failure too_costly(std::string_view what) {
  return Failure(Error{
      .message = fmt::format("the query is past the limit of its cost: {}; narrow its range or labels", what),
      .error_number = E2BIG});
}

}  // namespace hotprobe::server
