// Scripts that serve one request or job after another: Swoole, RoadRunner, FrankenPHP's worker mode, Octane
// on any of them, and the queue workers of Laravel and Symfony.
#pragma once

#include "php/values.h"

namespace hotprobe::php {

// Whether a thread that sleeps in this stack waits for a request or a job.
bool awaits_request(const Stack& stack);

// Whether it was started by RoadRunner, whose client puts each request into $_SERVER.
bool is_roadrunner_worker(const target::Process& process);

struct Work {
  Endpoint endpoint;  // of a job, the path is its name
  uint64_t mark = 0;  // tells it from the one before, where that can be done
  std::optional<int64_t> start_ns;
  bool is_in_coroutine = false;
};

// The request that PHP itself knows of, or else what such a script does now.
std::optional<Work> read_work(const Stack& stack, Snapshot& snapshot, const Layout& layout,
                              const Globals& globals, bool under_roadrunner);

// From a double of Unix seconds.
std::optional<int64_t> time_in_bits(uint64_t bits);

}  // namespace hotprobe::php
