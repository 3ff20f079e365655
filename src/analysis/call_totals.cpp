#include "analysis/call_totals.h"

#include <algorithm>
#include <map>
#include <utility>

namespace hotprobe::analysis {

using namespace profile;

namespace {

// The times are a target's word.
void add_time(int64_t& sum, int64_t value) {
  if (__builtin_add_overflow(sum, value, &sum)) sum = INT64_MAX;
}

}  // namespace

void CallTotals::enter(const Lane& lane, const Call& call, Values /*arguments*/) {
  Recursions& recursions = recursions_[lane];
  if (call.callee->id >= recursions.inner_ns.size()) recursions.inner_ns.resize(call.callee->id + 1);
  recursions.saved.push_back(std::exchange(recursions.inner_ns[call.callee->id], 0));
}

void CallTotals::leave(const Lane& lane, const Call& call, const CallEnd& end) {
  const uint32_t id = call.callee->id;
  const int64_t duration_ns = end.end_ns - call.start_ns;
  if (id >= rows_.size()) rows_.resize(id + 1);
  Row& row = rows_[id];
  if (row.calls++ == 0) {
    row.name = call.callee->name;
    row.file = call.callee->frame.file;
  }
  row.threw += end.outcome == Outcome::threw ? 1 : 0;
  add_time(row.self_ns, end.self_ns);
  if (end.outcome == Outcome::unfinished) {
    ++row.unfinished;
  } else {
    row.longest_ns = std::max(row.longest_ns, duration_ns);
    add_time(row.sum_ns, duration_ns);
  }

  Recursions& recursions = recursions_[lane];
  add_time(row.total_ns, duration_ns - recursions.inner_ns[id]);
  recursions.inner_ns[id] = recursions.saved.back() + duration_ns;
  recursions.saved.pop_back();
}

std::vector<CallTotals::Row> CallTotals::rows() const {
  std::vector<Row> rows = rows_;
  std::erase_if(rows, [](const Row& row) { return row.calls == 0; });
  std::ranges::stable_sort(rows, std::greater(), &Row::self_ns);
  return rows;
}

void CallSummary::add(const CallSummary& other) {
  using Row = CallTotals::Row;
  calls += other.calls;
  requests += other.requests;
  dropped += other.dropped;
  resolution_ns = std::max(resolution_ns, other.resolution_ns);
  switch_ns = std::max(switch_ns, other.switch_ns);

  std::map<std::pair<std::string, std::string>, size_t> places;
  for (size_t place = 0; place < rows.size(); ++place)
    places.try_emplace({rows[place].name, rows[place].file}, place);
  for (const Row& added : other.rows) {
    const auto [place, is_new] = places.try_emplace({added.name, added.file}, rows.size());
    if (is_new) rows.push_back({added.name, added.file});
    Row& row = rows[place->second];
    for (const auto count : {&Row::calls, &Row::threw, &Row::unfinished}) row.*count += added.*count;
    for (const auto time : {&Row::total_ns, &Row::self_ns, &Row::sum_ns}) add_time(row.*time, added.*time);
    row.longest_ns = std::max(row.longest_ns, added.longest_ns);
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::self_ns);
}

}  // namespace hotprobe::analysis
