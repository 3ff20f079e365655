// `heap` for PHP.
#pragma once

#include <functional>

#include "heap/graph.h"
#include "php/detect.h"

namespace hotprobe::php {

struct HeapOptions {
  bool force = false;
  int64_t timeout_ns = 0;  // for a worker to get a request
  std::function<bool()> cancelled;
  std::function<void(std::string_view)> notice;
};

struct TakenHeap {
  heap::Graph graph;
  std::string worker;  // "pid 12 in GET /cart", if the process stands for several
};

// Of a pool it takes one of the largest requests. One that sleeps throughout is not paused. `pause_ns` is
// set whatever the result.
Result<TakenHeap> take_heap(const target::Process& process, const Runtime& runtime, bool is_master,
                            const HeapOptions& options, int64_t& pause_ns);

// The largest heap whose copy and graph leave the machine, and our own container, half of their free memory.
uint64_t largest_affordable_heap();

}  // namespace hotprobe::php
