// Compiled methods and loaded assemblies and types, from the spans of profile/runtime_spans.h.
#pragma once

#include <deque>

#include "profile/recording.h"

namespace hotprobe::analysis {

enum class StepKind : uint8_t { jit, assembly, type };
std::string_view to_string(StepKind kind);

// All that happened to one name: a method is compiled again for each tier and overload, and a type is loaded
// in stages.
struct Step {
  StepKind kind = StepKind::jit;
  std::string name;
  int64_t first_ns = 0;
  int64_t time_ns = 0;  // without the steps of the same kind that it set off
  uint64_t count = 0;
  uint64_t il_bytes = 0;
  uint64_t code_bytes = 0;
  std::string tier;  // the latest
};

struct StepTotal {
  uint64_t names = 0;
  uint64_t count = 0;
  int64_t time_ns = 0;
  uint64_t code_bytes = 0;
};

class StartupSteps {
 public:
  void add(const profile::Recording& chunk);

  bool empty() const { return steps_.empty(); }
  std::vector<const Step*> in_order() const;
  StepTotal total(StepKind kind) const;

 private:
  int64_t own_time_ns(uint64_t thread, StepKind kind, const profile::Span& span);

  std::map<std::pair<StepKind, std::string>, Step> steps_;
  // By thread and kind: start and duration of the latest spans that no other has enclosed yet.
  std::map<std::pair<uint64_t, StepKind>, std::deque<std::pair<int64_t, int64_t>>> outermost_;
};

}  // namespace hotprobe::analysis
