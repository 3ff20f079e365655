#include "analysis/call_totals.h"

#include <algorithm>
#include <utility>

namespace hotprobe::analysis {

using namespace profile;

namespace {

// The times are a target's word.
void add(int64_t& sum, int64_t value) {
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
  row.callee = call.callee;
  ++row.calls;
  row.threw += end.outcome == Outcome::threw ? 1 : 0;
  add(row.self_ns, end.self_ns);
  if (end.outcome == Outcome::unfinished) {
    ++row.unfinished;
  } else {
    row.longest_ns = std::max(row.longest_ns, duration_ns);
    add(row.sum_ns, duration_ns);
  }

  Recursions& recursions = recursions_[lane];
  add(row.total_ns, duration_ns - recursions.inner_ns[id]);
  recursions.inner_ns[id] = recursions.saved.back() + duration_ns;
  recursions.saved.pop_back();
}

std::vector<CallTotals::Row> CallTotals::rows() const {
  std::vector<Row> rows = rows_;
  std::erase_if(rows, [](const Row& row) { return row.calls == 0; });
  std::ranges::stable_sort(rows, std::greater(), &Row::self_ns);
  return rows;
}

}  // namespace hotprobe::analysis
