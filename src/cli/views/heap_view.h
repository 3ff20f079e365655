// What `heap` prints.
#pragma once

#include <optional>

#include "cli/files/heap_input.h"
#include "dotnet/heap/live.h"
#include "heap/paths.h"
#include "heap/totals.h"

namespace hotprobe::cli {

struct HeapReport {
  std::string subject;
  heap::Totals totals;
  std::vector<std::string> notes;
  dotnet::heap::Pause pause;                  // of a process
  std::vector<dotnet::heap::DumpInfo> dumps;  // of a trace
  int dump = 0;                               // the one shown

  // With --base.
  std::string base_subject;
  std::optional<heap::Totals> base;
  std::vector<heap::Growth> growth;
  AllocationSites sites;

  std::optional<heap::Paths> paths;  // with --why
};

// A `limit` of 0 means the usual number of rows.
Result<> print_heap(const HeapReport& report, size_t limit);

}  // namespace hotprobe::cli
