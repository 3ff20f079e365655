// How much memory the parts of a recording take.
#pragma once

#include "server/store.h"

namespace hotprobe::server {

uint64_t bytes_in(const profile::Labels& labels);
// All but the frames, stacks and samples.
uint64_t bytes_in_side_tables(const profile::Recording& chunk);

// What is made of an answer before it is sent, such as a call tree, a table and JSON, holds it again.
constexpr uint64_t kCopiesInAnswer = 6;
constexpr uint64_t kBytesOfAnswerStack = 96;
constexpr uint64_t kBytesOfAnswerSample = 96;

// Holds an answer to a query's limits while it grows.
class AnswerMeter {
 public:
  explicit AnswerMeter(const QueryLimits& limits) : limits_(limits) {}
  // Charges the frames, stacks and samples that were added since the last call.
  Result<> update(const profile::Recording& answer);

 private:
  const QueryLimits& limits_;
  size_t frames_ = 0;
  size_t stacks_ = 0;
  size_t samples_ = 0;
};

}  // namespace hotprobe::server
