// Follows a CopyPlan. It runs in a signal handler, so it allocates nothing, and never touches an object: all
// reading is left to a `Reader`, with many addresses at a time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "wire/copy_plan.h"

namespace hotprobe::wire {

// Laid out like an iovec.
struct ReadRequest {
  uint64_t address;
  uint64_t size;
};

// The rules that types inherit, for all copiers of a process. An entry is a type's address, a generation and
// a rule.
using InheritedRules = std::array<std::atomic<uint64_t>, 4096>;

struct CopyStart {
  std::span<const uint64_t> stack;
  uint64_t stack_address = 0;
  std::span<const uint64_t> registers;
  uint64_t thread = 0;  // the runtime's record of it; 0 if unknown
  bool with_locks = false;
};

// `reader(requests, out)` copies one after another, and returns how many bytes it got before a bad address.
template <typename Reader>
class ObjectCopier {
 public:
  // The result is valid until the next call.
  std::span<const char> copy(const CopyPlan& plan, InheritedRules& inherited, Reader reader,
                             const CopyStart& start) {
    plan_ = &plan;
    inherited_ = &inherited;
    reader_ = reader;
    generation_ = plan.generation;
    seen_ = {};
    seen_count_ = peek_count_ = queued_ = done_ = size_ = 0;

    if (start.with_locks) copy_locks();
    if (start.thread != 0) {
      const uint64_t object = read_word(read_word(start.thread + plan.thread_object));
      add_piece(CopiedPiece::kThreadObject, &object, sizeof object);
      follow(object);
    }
    // Of a deep stack, the root end tells most.
    for (size_t index = start.stack.size(); index-- > 0;) peek(start.stack[index]);
    for (const uint64_t word : start.registers) peek(word);
    for (finish_peeks(); done_ < queued_; finish_peeks()) copy_batch();
    add_root_slots(start);
    return {out_.data(), size_};
  }

 private:
  // NOLINTBEGIN(bugprone-dynamic-static-initializers): clang-tidy 19 misses that these are constants
  static constexpr size_t kMaxObjects = 192;
  static constexpr size_t kMaxRootSlots = 128;
  // NOLINTEND(bugprone-dynamic-static-initializers)
  static constexpr size_t kMaxAncestors = 12;
  static constexpr uint64_t kFirstReadBytes = 256;
  static constexpr uint64_t kMaxObjectBytes = 2048;
  // Of an object without a rule, so that hotprobe can learn its type.
  static constexpr uint64_t kUnknownObjectBytes = 64;
  static constexpr uint64_t kParentOffset = 16;
  static constexpr uint64_t kGenerations = 64;
  // In the low bits of an address that has been seen.
  enum : uint64_t { kQueued = 1, kLinked = 2, kIsRoot = 4, kMarks = 7 };

  static bool may_be_pointer(uint64_t word) { return word % 8 == 0 && word >= 1 << 16 && word >> 48 == 0; }
  bool is_in_heap(uint64_t word) const {
    return word - plan_->heap_start < plan_->heap_end - plan_->heap_start;
  }
  static uint64_t word_in(const char* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  uint64_t read_word(uint64_t address) {
    const ReadRequest request{address, sizeof(uint64_t)};
    std::array<char, sizeof(uint64_t)> bytes{};
    return may_be_pointer(address) && reader_({&request, 1}, bytes.data()) == bytes.size()
               ? word_in(bytes.data())
               : 0;
  }

  // Into batch_, each at the place that it would have if all were whole.
  void read_each(std::span<const ReadRequest> requests) {
    char* out = batch_.data();
    for (size_t next = 0; next < requests.size();) {
      size_t left = reader_(requests.subspan(next), out);
      for (; next < requests.size() && left >= requests[next].size; out += requests[next++].size) {
        got_[next] = requests[next].size;
        left -= requests[next].size;
      }
      if (next == requests.size()) break;
      // Older kernels refuse all for one bad address.
      got_[next] = left > 0 ? left : reader_(requests.subspan(next, 1), out);
      out += requests[next++].size;
    }
  }

  uint64_t& seen(uint64_t address) {
    size_t slot = CopyPlan::hash(address) % seen_.size();
    while (seen_[slot] != 0 && (seen_[slot] & ~kMarks) != address) slot = (slot + 1) % seen_.size();
    return seen_[slot];
  }

  CopyRule rule_of(uint64_t type) {
    type &= ~uint64_t{3};  // the marks of a collection
    if (!may_be_pointer(type)) return {};
    size_t rule = plan_->rule_of(type);
    if (rule == 0) {
      std::atomic<uint64_t>& known = (*inherited_)[CopyPlan::hash(type) % inherited_->size()];
      const uint64_t key = type * kGenerations + generation_ % kGenerations;
      const uint64_t entry = known.load(std::memory_order_relaxed);
      rule = entry / CopyPlan::kRules == key ? entry % CopyPlan::kRules : inherited_rule(type);
      known.store(key * CopyPlan::kRules + rule, std::memory_order_relaxed);
    }
    CopyRule copied = plan_->rules[rule];
    asm volatile("" : "+m"(copied));  // so that it is read once
    return copied;
  }

  size_t inherited_rule(uint64_t type) {
    for (size_t depth = 0; depth < kMaxAncestors; ++depth) {
      type = read_word(type + kParentOffset);
      if (!may_be_pointer(type)) break;
      if (const size_t rule = plan_->rule_of(type); rule != 0) return rule;
    }
    return 0;
  }

  void peek(uint64_t word) {
    if (!is_in_heap(word) || !may_be_pointer(word) || 2 * seen_count_ >= seen_.size()) return;
    uint64_t& entry = seen(word);
    if (entry != 0) return;
    entry = word;
    ++seen_count_;
    peeks_[peek_count_++] = {word, sizeof(uint64_t)};
  }

  void finish_peeks() {
    for (size_t first = 0; first < peek_count_; first += got_.size()) {
      const auto part = std::span(peeks_).subspan(first, std::min(got_.size(), peek_count_ - first));
      read_each(part);
      for (size_t index = 0; index < part.size(); ++index) {
        const uint64_t type =
            got_[index] == sizeof(uint64_t) ? word_in(&batch_[index * sizeof(uint64_t)]) : 0;
        // Many words of a stack point into the middle of an object, and so at a reference.
        if (is_in_heap(type) && plan_->has_segments == 0) continue;
        if (const CopyRule rule = rule_of(type); (rule.flags & CopyRule::kRoot) != 0)
          enqueue(seen(part[index].address), rule.bytes);
      }
    }
    peek_count_ = 0;
  }

  void follow(uint64_t word) {
    if (!may_be_pointer(word) || queued_ == queue_.size()) return;
    uint64_t& entry = seen(word);
    entry |= word | kLinked;
    enqueue(entry, kFirstReadBytes);
  }

  void enqueue(uint64_t& entry, uint64_t size) {
    if ((entry & kQueued) != 0 || queued_ == queue_.size()) return;
    entry |= kQueued;
    queue_[queued_++] = {entry & ~kMarks, std::clamp<uint64_t>(size, 16, kMaxObjectBytes)};
  }

  void copy_batch() {
    size_t count = 0;
    for (uint64_t bytes = 0; done_ + count < queued_ && count < got_.size(); ++count) {
      bytes += queue_[done_ + count].size;
      if (bytes > batch_.size()) break;
    }
    const auto part = std::span(queue_).subspan(done_, count);
    done_ += count;
    read_each(part);
    const char* bytes = batch_.data();
    for (size_t index = 0; index < count; bytes += part[index++].size)
      take_object(part[index], bytes, got_[index]);
  }

  void take_object(ReadRequest asked, const char* bytes, uint64_t got) {
    if (got < 16) return;
    const CopyRule rule = rule_of(word_in(bytes));
    const uint64_t items = static_cast<uint32_t>(word_in(bytes + 8));
    const uint64_t wanted = rule.bytes == 0 ? kUnknownObjectBytes
                                            : std::min(rule.bytes + rule.item_bytes * items, kMaxObjectBytes);
    uint64_t& entry = seen(asked.address);
    if (wanted > got && got == asked.size) {
      entry &= ~kQueued;
      return enqueue(entry, wanted);
    }
    const uint64_t size = std::min(wanted, got);
    uint32_t tested = 0;
    if (rule.test_offset + sizeof tested <= size)
      std::memcpy(&tested, bytes + rule.test_offset, sizeof tested);
    if ((rule.flags & CopyRule::kRoot) != 0 && (tested & rule.test_mask) == rule.test_value) entry |= kIsRoot;
    if ((entry & (kIsRoot | kLinked)) == 0) {
      entry &= ~kQueued;  // a link may yet lead to it
      return;
    }
    if (!add_piece(asked.address, bytes, size)) return;

    for (const uint16_t link : rule.links) {
      if (link != 0 && link + sizeof(uint64_t) <= size) follow(word_in(bytes + link));
    }
    for (uint64_t at = 8; at + 8 <= size && (rule.flags & ~CopyRule::kRoot) != 0; at += 8) {
      const uint64_t word = word_in(bytes + at);
      if ((rule.flags & CopyRule::kFollowsAll) != 0 && is_in_heap(word)) follow(word);
      if ((rule.flags & CopyRule::kPeeksAtAll) != 0) peek(word);
    }
  }

  void copy_locks() {
    size_t count = 0;
    for (const uint64_t address : plan_->locks) {
      if (may_be_pointer(address)) peeks_[count++] = {address, kWatchedLockBytes};
    }
    read_each({peeks_.data(), count});
    for (size_t index = 0; index < count; ++index)
      add_piece(peeks_[index].address, &batch_[index * kWatchedLockBytes], got_[index]);
  }

  void add_root_slots(const CopyStart& start) {
    size_t count = 0;
    const auto add = [&](uint64_t address, uint64_t word) {
      if (count < slots_.size() && is_in_heap(word) && (seen(word) & kIsRoot) != 0)
        slots_[count++] = {address, word};
    };
    for (size_t index = start.stack.size(); index-- > 0;)
      add(start.stack_address + 8 * index, start.stack[index]);
    for (const uint64_t word : start.registers) add(start.stack_address, word);
    if (count > 0) add_piece(CopiedPiece::kRootSlots, slots_.data(), count * sizeof(RootSlot), 0);
  }

  bool add_piece(uint64_t address, const void* bytes, uint64_t size,
                 uint64_t kept_free = sizeof(CopiedPiece) + sizeof slots_) {
    const CopiedPiece piece{address, size};
    const uint64_t end = size_ + sizeof piece + (size + 7) / 8 * 8;
    if (end + kept_free > out_.size()) return false;
    std::memcpy(&out_[size_], &piece, sizeof piece);
    std::memcpy(out_.data() + size_ + sizeof piece, bytes, size);
    size_ = end;
    return true;
  }

  const CopyPlan* plan_ = nullptr;
  InheritedRules* inherited_ = nullptr;
  Reader reader_{};
  uint32_t generation_ = 0;
  size_t seen_count_ = 0, peek_count_ = 0, queued_ = 0, done_ = 0, size_ = 0;
  std::array<uint64_t, 2048> seen_{};  // a hash table, which peeks fill by half at most
  std::array<ReadRequest, 1024> peeks_{};
  std::array<ReadRequest, kMaxObjects> queue_{};
  std::array<uint16_t, 256> got_{};
  std::array<char, kMaxBatchBytes> batch_{};
  std::array<RootSlot, kMaxRootSlots> slots_{};
  std::array<char, kMaxCopyBytes> out_{};
};

}  // namespace hotprobe::wire
