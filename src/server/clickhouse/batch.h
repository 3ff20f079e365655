// Turns profiles into the RowBinary of the tables in schema.h.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "server/store.h"

namespace hotprobe::server::clickhouse {

// Each stands for a row of a dictionary: a day, a service and an id.
using EntryKeys = std::unordered_set<uint64_t>;

struct Batch {
  std::string profiles;
  std::string series;
  std::string traces;
  std::string stacks;
  std::string texts;
  std::unordered_map<uint64_t, uint32_t> day_of_entry;  // of the rows in `stacks` and `texts`
};

// One row for each edge.
void append_series(std::string& rows, const Series& series, uint64_t id);

// Leaves out the dictionary rows that are among `stored`.
Result<> add_to_batch(Batch& batch, const Profile& profile, int64_t time_s, const EntryKeys& stored);

}  // namespace hotprobe::server::clickhouse
