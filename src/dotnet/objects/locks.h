// Who holds a Monitor or a System.Threading.Lock, and which of them a thread waits for.
#pragma once

#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::objects {

struct Lock {
  uint64_t address = 0;  // of a Lock, or of a sync block
  bool is_block = false;
  bool is_monitor = false;
  std::string type_name;  // of the object that a Monitor is on, where that is known
};

// The runtime must outlive it.
class Locks {
 public:
  // As much of a waiting thread's stack as find_awaited() needs.
  static constexpr size_t kStackBytes = 4096;
  // As much of a lock as owner_of() needs.
  static constexpr size_t kLockBytes = 64;

  explicit Locks(Clr& clr) : clr_(clr) {}

  // For a thread that is known to wait for a lock: any other may still have the address of one on its stack.
  // Thread ids are those of the target's PID namespace.
  std::optional<Lock> find_awaited(uint64_t sp, std::string_view stack, uint32_t thread);
  // 0 if it is free. `memory` is the process's, or a copy that has the lock.
  uint32_t owner_of(const Lock& lock, const Memory& memory);

 private:
  std::optional<Lock> block_at(uint64_t address);
  std::optional<Lock> lock_of(const Object& object);
  bool is_awaited(const Lock& lock, uint32_t thread);
  uint32_t os_id_of(uint64_t owner, OwnerKind kind);

  Clr& clr_;
  std::unordered_map<uint32_t, uint64_t> threads_;  // the address of each, by its managed id
};

}  // namespace hotprobe::dotnet::objects
