// Stores batches of profiles, each exactly once.
#pragma once

#include "server/clickhouse/batch.h"
#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

// Retention by size spares today and yesterday, so that a server can remember what it has written in them.
constexpr uint32_t kRememberedDays = 2;

// For one thread at a time.
class Writer {
 public:
  explicit Writer(Database& database) : database_(database) {}

  // As Store::add.
  Result<std::vector<bool>> add(std::span<const Profile* const> profiles);

 private:
  Result<std::map<Digest, int64_t>> times_of_stored(std::span<const Profile* const> profiles);
  Result<> insert(const Batch& batch);
  void remember(const Batch& batch);

  Database& database_;
  EntryKeys stored_;
  Deadline forget_at_ = Deadline::after(0);
};

}  // namespace hotprobe::server::clickhouse
