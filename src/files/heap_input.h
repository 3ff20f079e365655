// Heaps from files: a .gcdump, or a trace that holds dumps.
#pragma once

#include <map>
#include <optional>

#include "dotnet/heap/dump_reader.h"
#include "heap/totals.h"

namespace hotprobe::files {

class HeapFile {
 public:
  // `wanted` are the numbers of the dumps that will be taken; 0 is the last whole one.
  static Result<HeapFile> read(const std::string& path, const std::set<int>& wanted);

  // Empty for a .gcdump.
  const std::vector<dotnet::heap::DumpInfo>& dumps() const { return dumps_; }
  // The number that `wanted` stands for; 0 in a .gcdump.
  int resolve(int wanted) const;
  std::string describe(int wanted) const;
  // Once for each.
  Result<heap::Graph> take(int wanted);

 private:
  Result<> read_from(int fd, const std::set<int>& wanted);

  std::string path_;
  std::optional<heap::Graph> gcdump_;
  std::unique_ptr<dotnet::heap::DumpReader> trace_;
  std::vector<dotnet::heap::DumpInfo> dumps_;
};

struct AllocationSite {
  int64_t bytes = 0;
  std::vector<std::string> frames;  // leaf first
};

// By type, the largest first.
using AllocationSites = std::map<std::string, std::vector<AllocationSite>>;

// Where the trace saw the types that grew being allocated, between two Unix times.
Result<AllocationSites> find_allocation_sites(const std::string& path,
                                              const std::vector<heap::Growth>& growth, int64_t from_ns,
                                              int64_t to_ns);

}  // namespace hotprobe::files
