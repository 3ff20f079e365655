// Drops days, of all services or of some, node by node. Several servers may do so at once.
#pragma once

#include <set>

#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

using BytesByDay = std::map<uint32_t, uint64_t>;
using BytesByService = std::map<uint64_t, BytesByDay>;
using ServicesByDay = std::map<uint32_t, std::set<uint64_t>>;

// Finds the size at which all services together would fit, and takes the oldest days of those that are
// larger. Today and yesterday stay, and what they hold beyond that size is no reason to take from another
// service.
ServicesByDay days_to_drop(const BytesByService& services, int64_t now_s, uint64_t max_bytes);

// A node that is down follows its replicas when it is back.
class Trimmer {
 public:
  explicit Trimmer(Database& database) : database_(database) {}

  // A day that cannot be dropped holds up no other.
  Result<> apply(int64_t now_s, const Retention& retention);
  // On all nodes, before the last apply(). Any thread may ask.
  uint64_t bytes() const { return bytes_; }

 private:
  struct Measured {
    Node* node = nullptr;
    std::array<BytesByDay, kTables.size()> tables;
  };
  Result<std::vector<Measured>> measure_nodes();
  Result<BytesByService> measure_services(const std::vector<Measured>& nodes, uint32_t first_day);
  Result<> trim_to_size(const std::vector<Measured>& nodes, int64_t now_s, const Retention& retention);
  // Without `services`, all of the day.
  Result<> drop(const std::vector<Measured>& nodes, uint32_t day, const std::set<uint64_t>& services,
                Drop reason, DropLog* log);
  Result<> drop_partition(Node& node, const Table& table, uint32_t day);
  Result<> delete_rows(Node& node, const Table& table, uint32_t day, const std::set<uint64_t>& services);

  Database& database_;
  std::atomic<uint64_t> bytes_ = 0;
  Deadline next_trim_ = Deadline::after(0);
  std::map<uint32_t, Deadline> deleting_;  // days from which ClickHouse may still be deleting rows
};

}  // namespace hotprobe::server::clickhouse
