// The input is taken for each of the scheduler's files.
#include "php/scheduler_counts.h"

using namespace hotprobe::php;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (const auto& found : {parse_sched(input), parse_status_switches(input)}) {
    if (found && (found->sleeps < 0 || found->sleeps > found->count || found->cpu_ns.value_or(0) < 0))
      __builtin_trap();
  }
  if (const auto found = parse_arrivals(input); found && (found->count <= 0 || found->cpu_ns < 0))
    __builtin_trap();
  if (const auto found = parse_readiness(input); found && found->cpu_ns < 0) __builtin_trap();
  return 0;
}
