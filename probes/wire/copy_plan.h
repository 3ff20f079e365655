// Which managed objects a sample takes along. A request is over long before hotprobe could look at it, so its
// objects are copied with the stack. hotprobe writes the plan; whoever copies knows no type by name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hotprobe::wire {

// For the objects of a type, and of those derived types that have no rule of their own.
struct CopyRule {
  enum : uint8_t {
    kRoot = 1,        // it is copied if a word of the stack points to it, and it passes the test
    kFollowsAll = 2,  // each of its words is a link
    kPeeksAtAll = 4,  // each of its words counts as one of the stack
  };
  uint32_t test_mask;
  uint32_t test_value;
  uint16_t test_offset;
  uint16_t bytes;
  uint8_t item_bytes;  // of an array or a string
  uint8_t flags;
  std::array<uint16_t, 5> links;  // the offsets of references to follow; 0 for none

  bool operator==(const CopyRule&) const = default;
};

constexpr size_t kMaxWatchedLocks = 8;
constexpr size_t kWatchedLockBytes = 64;

// The copier takes nothing in it on trust: it may be half written, and lies in memory that the target shares.
struct CopyPlan {
  static constexpr size_t kRules = 512;  // the first stands for none
  static constexpr size_t kTypeSlots = 2048;
  static constexpr size_t kMaxProbes = 16;

  std::array<CopyRule, kRules> rules;
  std::array<uint64_t, kTypeSlots> types;  // a hash table of addresses, each times kRules plus its rule
  uint64_t heap_start;
  uint64_t heap_end;
  uint32_t has_segments;   // so that types can lie between those two as well
  uint32_t generation;     // grows when types may have inherited another rule; 0 copies nothing
  uint32_t thread_object;  // the offset of the handle to it, in the runtime's record of a thread
  // Wall samples copy these, so that a holder's stack is known to be from while it holds.
  std::array<uint64_t, kMaxWatchedLocks> locks;
  // A holder may have been asleep since before its lock was watched, so it is sampled again.
  std::array<uint32_t, kMaxWatchedLocks> first_holders;
  uint32_t locks_version;

  static size_t hash(uint64_t address) { return address * 0x9E3779B97F4A7C15 >> 40; }
  // Where the type is or would go; kTypeSlots if there is no room.
  size_t slot_of(uint64_t type) const {
    for (size_t probe = 0; probe < kMaxProbes; ++probe) {
      const size_t slot = (hash(type) + probe) % kTypeSlots;
      if (types[slot] == 0 || types[slot] / kRules == type) return slot;
    }
    return kTypeSlots;
  }
  size_t rule_of(uint64_t type) const {
    const size_t slot = slot_of(type);
    return slot < kTypeSlots ? types[slot] % kRules : 0;
  }
};

// A copy is a series of these, each followed by its bytes, which are padded to whole words.
struct CopiedPiece {
  static constexpr uint64_t kRootSlots = 0;     // its bytes are RootSlot entries
  static constexpr uint64_t kThreadObject = 8;  // its bytes are that object's address
  uint64_t address;
  uint64_t size;
};

// A word of the stack, or a register, that points to a root which was copied.
struct RootSlot {
  uint64_t address;
  uint64_t object;
};

constexpr size_t kMaxBatchBytes = 8 << 10;  // of one read
constexpr size_t kMaxCopyBytes = 20 << 10;

}  // namespace hotprobe::wire
