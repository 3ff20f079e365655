// What `heap` has found out, from a process or a file.
#pragma once

#include "dotnet/heap/live.h"
#include "files/heap_input.h"
#include "heap/paths.h"
#include "profile/memory.h"

namespace hotprobe::files {

struct HeapReport {
  std::string subject;
  heap::Totals totals;
  std::vector<std::string> notes;
  dotnet::heap::Pause pause;                        // of a process
  std::optional<profile::ResidentMemory> resident;  // likewise; of several, the one that has most
  std::vector<dotnet::heap::DumpInfo> dumps;        // of a trace
  int dump = 0;                                     // the one shown
  // With --base.
  std::string base_subject;
  std::optional<heap::Totals> base;
  std::vector<heap::Growth> growth;
  AllocationSites sites;
  std::optional<heap::Paths> paths;           // with --why
  std::vector<heap::Paths> paths_to_largest;  // for a page

  // Sets the totals and the notes, and unless `why` is empty the paths to that type.
  Result<> describe(const heap::Graph& graph, const std::string& why, bool explains_largest = false);
  void compare_with(const HeapReport& earlier);
  // Another replica's.
  void add(const HeapReport& other);
};

// Of one of the file's dumps, without paths.
Result<HeapReport> report_on(const std::string& path, int dump);

struct HeapQuestion {
  std::string path;
  int dump = 0;
  int base_dump = 0;  // of the same file, unless there is a `base`
  const HeapReport* base = nullptr;
  std::string why;
  bool explains_largest = false;
  // Gets the graph before --why can fail.
  std::function<void(const heap::Graph&, int64_t unix_ns)> save;
};

Result<HeapReport> report_on(const HeapQuestion& question);

// Turns a lack of memory into a failure.
Result<> within_memory(const std::function<Result<>()>& work);

}  // namespace hotprobe::files
