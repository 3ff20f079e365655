#include "dotnet/objects/locks.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr std::string_view kLockType = "System.Threading.Lock";
// In the header of an object.
constexpr uint32_t kHasIndexOrHash = 1 << 27;
constexpr uint32_t kIsHash = 1 << 26;
constexpr uint32_t kIndexMask = kIsHash - 1;
// In the state of both kinds of lock.
constexpr uint32_t kIsHeld = 1;
constexpr unsigned kFirstWaiterBitOfBlock = 6;
constexpr unsigned kFirstWaiterBitOfLock = 7;

struct SyncTableEntry {
  uint64_t block;
  uint64_t object;
};

SyncTableEntry sync_table_entry(const Clr& clr, uint32_t index) {
  return clr.memory().value<SyncTableEntry>(clr.value_of("SyncTableEntries") +
                                            sizeof(SyncTableEntry) * (index & kIndexMask));
}

std::string name_of(const Object& object) {
  return object ? object.type().name : "";
}

// A collection leaves a Lock's old address in dead slots, and its old state there. The runtime notes a wait
// for debuggers in a live slot, with that slot's own address behind it, so such a pointer comes first.
std::vector<uint64_t> pointers_on(uint64_t sp, std::string_view stack) {
  std::vector<uint64_t> pointers, noted;
  uint64_t previous = 0;
  for (ByteReader reader(stack); !reader.at_end(); sp += sizeof sp) {
    const auto word = reader.read<uint64_t>();
    if (word == sp - sizeof sp && may_be_pointer(previous)) noted.push_back(previous);
    if (may_be_pointer(word) && std::ranges::count(pointers, word) == 0) pointers.push_back(word);
    previous = word;
  }
  pointers.insert(pointers.begin(), noted.begin(), noted.end());
  return pointers;
}

}  // namespace

uint32_t Locks::os_id_of(uint64_t owner, OwnerKind kind) {
  const auto id = static_cast<uint32_t>(owner);
  if (kind == OwnerKind::os_id || owner == 0) return id;
  if (kind == OwnerKind::managed_id) {
    // An id is used again when its thread has ended.
    if (clr_.memory().value<uint32_t>(threads_[id] + clr_.layout().thread_id) != id) {
      threads_.clear();
      for (const ManagedThread& thread : clr_.threads()) threads_[thread.id] = thread.address;
    }
    owner = threads_[id];
  }
  return clr_.memory().value<uint32_t>(owner + clr_.layout().thread_os_id);
}

uint32_t Locks::owner_of(const Lock& lock, const Memory& memory) {
  const Layout& layout = clr_.layout();
  if (lock.is_block) {
    const bool is_held = (memory.value<uint32_t>(lock.address) & kIsHeld) != 0;
    return is_held ? os_id_of(memory.value(lock.address + layout.block_owner), layout.block_owner_kind) : 0;
  }
  const Object object(memory, clr_.types(), lock.address);
  return object.is(kLockType)
             ? os_id_of(object.value<uint32_t>("_owningThreadId").value_or(0), layout.lock_owner_kind)
             : 0;
}

bool Locks::is_awaited(const Lock& lock, uint32_t thread) {
  const uint32_t state = lock.is_block ? clr_.memory().value<uint32_t>(lock.address)
                                       : clr_.object_at(lock.address).value<uint32_t>("_state").value_or(0);
  return state >> (lock.is_block ? kFirstWaiterBitOfBlock : kFirstWaiterBitOfLock) != 0 &&
         owner_of(lock, clr_.memory()) != thread;
}

std::optional<Lock> Locks::block_at(uint64_t address) {
  if (clr_.layout().block_lock) return std::nullopt;
  const SyncTableEntry entry =
      sync_table_entry(clr_, clr_.memory().value<uint32_t>(address + clr_.layout().block_index));
  if (entry.block != address) return std::nullopt;
  return Lock{address, true, true, name_of(clr_.object_at(entry.object))};
}

std::optional<Lock> Locks::lock_of(const Object& object) {
  if (object.is(kLockType)) return Lock{object.address()};
  const auto header = clr_.memory().value<uint32_t>(object.address() - sizeof(uint32_t));
  if ((header & (kHasIndexOrHash | kIsHash)) != kHasIndexOrHash) return std::nullopt;
  const SyncTableEntry entry = sync_table_entry(clr_, header);
  if (entry.object != object.address()) return std::nullopt;
  const std::optional<uint32_t> handle = clr_.layout().block_lock;
  const uint64_t address =
      handle ? clr_.memory().value(clr_.memory().value(entry.block + *handle)) : entry.block;
  return Lock{address, !handle, true, name_of(object)};
}

// The frames that wait are the newest, so the first lock with waiters is the one. Objects that are only held
// can lie among them, but a sync block is there only for a wait.
std::optional<Lock> Locks::find_awaited(uint64_t sp, std::string_view stack, uint32_t thread) {
  const std::vector<uint64_t> pointers = pointers_on(sp, stack.substr(0, kStackBytes));
  for (const uint64_t pointer : pointers) {
    if (auto block = block_at(pointer); block && is_awaited(*block, thread)) return block;
  }
  const AddressRange heap = clr_.heap();
  std::optional<Lock> found;
  for (const uint64_t pointer : pointers) {
    const Object object = clr_.object_at(heap.contains(pointer) ? pointer : 0);
    auto lock = object ? lock_of(object) : std::nullopt;
    if (!lock || (found ? lock->address != found->address : !is_awaited(*lock, thread))) continue;
    found = std::move(lock);
    // From .NET 11 a Monitor waits in a Lock, and its object comes later.
    if (found->is_monitor || !clr_.layout().block_lock) break;
  }
  return found;
}

}  // namespace hotprobe::dotnet::objects
