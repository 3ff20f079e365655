// The memory of queries. Each charges what it is about to hold, by estimates that err on the high side.
#pragma once

#include <atomic>

#include "base/result.h"

namespace hotprobe::server {

// What all running queries share.
struct MemoryPool {
  const uint64_t bytes;
  std::atomic<uint64_t> used = 0;
};

// One query's part, which is free again when the query ends.
class QueryMemory {
 public:
  explicit QueryMemory(MemoryPool& pool) : pool_(pool) {}
  QueryMemory(const QueryMemory&) = delete;
  QueryMemory& operator=(const QueryMemory&) = delete;
  ~QueryMemory() { give_back(used_); }

  // Fails with too_costly() if the whole pool would not do, and with ENOBUFS if others hold too much of it.
  Result<> spend(uint64_t bytes);
  void give_back(uint64_t bytes);
  uint64_t used() const { return used_; }

 private:
  MemoryPool& pool_;
  uint64_t used_ = 0;
};

}  // namespace hotprobe::server
