#pragma once

#include <vector>

#include "php/detect.h"
#include "php/memory.h"

namespace hotprobe::php {

struct PhpThread {
  uint32_t id = 0;
  uint32_t ns_id = 0;
  Globals globals;
};

// The threads of one process that have an interpreter: the only one, or with ZTS any number.
class ThreadFinder {
 public:
  std::vector<PhpThread> find(const target::Process& process, const Runtime& runtime);

 private:
  std::vector<uint64_t> tables_;  // the variables that were seen to point at TSRM's entries
};

// Whether it has come far enough to be sampled.
bool has_started(const target::Process& process, const Runtime& runtime);

}  // namespace hotprobe::php
