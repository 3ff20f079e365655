// What the scheduler counts for one thread, as the files of /proc/PID/task/TID give it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotprobe::php {

// Of `schedstat`. For a thread that is on a core, CPU time is as of the kernel's last tick.
struct Arrivals {
  int64_t count = 0;  // how often it was given a core
  int64_t cpu_ns = 0;
  int64_t waited_ns = 0;  // for a core
  bool operator==(const Arrivals&) const = default;
};

// Of `sched`, or on a kernel without that file of `status`.
struct Departures {
  int64_t count = 0;   // how often it left a core
  int64_t sleeps = 0;  // the part of those in which it was not pushed off
  // These two are only in `sched`.
  std::optional<int64_t> cpu_ns;
  std::optional<int64_t> counted_at_ns;  // when cpu_ns was last brought up to date, by that core's clock
  bool operator==(const Departures&) const = default;
};

// Of `stat`.
struct Readiness {
  bool awake = false;  // on a core, or waiting for one
  int core = 0;        // the last that it had, or the one that it waits for
  int64_t cpu_ns = 0;  // in steps of 10 ms
  bool operator==(const Readiness&) const = default;
};

// Nothing also where the kernel keeps no such counts, and shows zeros.
std::optional<Arrivals> parse_arrivals(std::string_view text);
std::optional<Departures> parse_sched(std::string_view text);
std::optional<Departures> parse_status_switches(std::string_view text);
std::optional<Readiness> parse_readiness(std::string_view stat_text);

}  // namespace hotprobe::php
