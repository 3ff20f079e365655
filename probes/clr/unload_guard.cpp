#include "clr/unload_guard.h"

#include "clr/os.h"

namespace hotprobe::probe::unload_guard {
namespace {

// Bounded, in case the unloading thread holds a lock that the lookup needs.
constexpr int64_t kTimeoutNs = 2 * kSecond;
// A module whose load failed is unloaded without a suspension.
constexpr int64_t kLongestUnloadNs = 2 * kSecond;

struct FreedCode {
  int64_t time_ns;
  CodeRange code;
};

constinit std::atomic<bool> lookup_under_way = false;
constinit std::atomic<int64_t> module_unloading_since_ns = 0;
// Written only by the finalizer thread, which is where dynamic methods are freed, and never during a lookup.
constinit std::array<FreedCode, 4096> freed{};
constinit uint64_t freed_count = 0;
constinit std::atomic<int> writers = 0;

void wait_for_lookup() {
  wait_until(kTimeoutNs, [] { return !lookup_under_way; });
}

}  // namespace

void reset() {
  module_unloading_since_ns = 0;
  freed_count = 0;
}

void module_unload_started() {
  module_unloading_since_ns = now_ns();
  wait_for_lookup();
}

void module_code_freed() {
  module_unloading_since_ns = 0;
}

void dynamic_method_unloading(CodeRange code) {
  ++writers;
  wait_for_lookup();
  freed[freed_count++ % freed.size()] = {now_ns(), code};
  --writers;
}

Lookup::Lookup() {
  lookup_under_way = true;
  const int64_t since_ns = module_unloading_since_ns;
  admitted_ = writers == 0 && (since_ns == 0 || now_ns() - since_ns > kLongestUnloadNs);
}

Lookup::~Lookup() {
  lookup_under_way = false;
}

bool Lookup::is_stale(const wire::Lookup& lookup) const {
  for (uint64_t age = 1; age <= freed_count; ++age) {
    if (age > freed.size()) return true;  // too many to remember
    const FreedCode& entry = freed[(freed_count - age) % freed.size()];
    if (entry.time_ns < lookup.time_ns) return false;
    if (lookup.address - entry.code.start < entry.code.size) return true;
  }
  return false;
}

}  // namespace hotprobe::probe::unload_guard
