// Weights and counts by event, state and stack of one part: what a roll-up holds.
#pragma once

#include <utility>

#include "server/store.h"

namespace hotprobe::server::sqlite {

std::string encode_sums(const Sums& sums);
Sums decode_sums(std::string_view bytes);

class Totals {
 public:
  struct Entry {
    profile::StackId stack = 0;
    profile::Event event = profile::Event::cpu;
    profile::ThreadState state = profile::ThreadState::unknown;
    uint64_t weight = 0;  // stops at 2^63
    uint64_t count = 0;
  };

  explicit Totals(std::optional<profile::Event> only = std::nullopt) : only_(only) {}

  Result<> add(const Entry& entry);
  Result<> add_timeline(std::string_view blob);
  Result<> add_rollup(std::string_view blob);
  Result<std::string> as_rollup() const;

  // With the copy that sorted() makes.
  size_t memory_bytes() const;

  // By event, state and stack.
  std::vector<Entry> sorted() const;

 private:
  static constexpr size_t kStates = std::to_underlying(profile::ThreadState::runnable) + 1;

  std::optional<profile::Event> only_;
  std::vector<Entry> entries_;
  // For each event and state, by stack: the place in entries_ plus one. Ids are dense, so nothing is hashed.
  std::array<std::vector<uint32_t>, profile::kEventCount * kStates> places_;
};

}  // namespace hotprobe::server::sqlite
