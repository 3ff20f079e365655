#include "server/store.h"

#include <algorithm>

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

Failure too_costly(std::string_view what) {
  return Failure(Error{
      .message = fmt::format("the query is past the limit of its cost: {}; narrow its range or labels", what),
      .error_number = E2BIG});
}

}  // namespace hotprobe::server
