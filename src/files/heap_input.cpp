#include "files/heap_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "dotnet/heap/gcdump.h"
#include "dotnet/import/trace_file.h"
#include "files/runtime_tables.h"
#include "formats/input.h"
#include "profile/runtime_spans.h"

namespace hotprobe::files {
namespace {

using namespace dotnet::heap;
using namespace hotprobe::heap;

constexpr size_t kStartBytes = 4096;
constexpr size_t kLargestGcdump = size_t{1} << 32;  // its offsets have 32 bits

Result<std::string> read_start(int fd) {
  std::string start(kStartBytes, '\0');
  size_t size = 0;
  while (size < start.size()) {
    const ssize_t count = ::read(fd, start.data() + size, start.size() - size);
    if (count < 0 && errno != EINTR) return fail_errno("cannot read it");
    if (count == 0) break;
    size += std::max<ssize_t>(count, 0);
  }
  start.resize(size);
  return start;
}

}  // namespace

Result<HeapFile> HeapFile::read(const std::string& path, const std::set<int>& wanted) {
  const Fd fd(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return fail_errno("cannot open {}", path);
  HeapFile file;
  file.path_ = path;
  if (Result<> read = file.read_from(fd.get(), wanted); !read) return wrap(std::move(read).error(), path);
  return file;
}

Result<> HeapFile::read_from(int fd, const std::set<int>& wanted) {
  HP_TRY(const std::string start, read_start(fd));
  if (is_gcdump(start)) {
    if (*wanted.rbegin() > 0) return fail_usage("a .gcdump holds one dump, so there is none to choose");
    HP_TRY(std::string bytes, read_to_end(fd, kLargestGcdump));
    HP_TRY(gcdump_, read_gcdump(bytes.insert(0, start)));
    return {};
  }
  if (!dotnet::import::is_trace(start))
    return fail("it is {}", start.empty() ? "empty" : "neither a .gcdump nor a .nettrace file");
  HP_TRY(const auto trace, dotnet::import::TraceFile::open(fd, start));
  trace_ = std::make_unique<DumpReader>(wanted);
  HP_CHECK(trace.read(*trace_));
  dumps_ = trace_->list();
  if (!dumps_.empty()) return {};
  return fail_with_fix("the trace holds no heap dump",
                       "run hotprobe heap on the process, or collect with --clrevents "
                       "gc+type+gcheapdump+gcheapcollect+gcheapandtypenames --clreventlevel verbose");
}

int HeapFile::resolve(int wanted) const {
  if (wanted > 0 || dumps_.empty()) return wanted;
  const auto whole = std::ranges::find_if(dumps_.rbegin(), dumps_.rend(),
                                          [](const DumpInfo& dump) { return dump.problem.empty(); });
  return (whole == dumps_.rend() ? dumps_.back() : *whole).number;
}

std::string HeapFile::describe(int wanted) const {
  return dumps_.size() < 2 ? path_ : fmt::format("dump {} of {}", resolve(wanted), path_);
}

Result<Graph> HeapFile::take(int wanted) {
  if (gcdump_) return std::move(*gcdump_);
  Result<Graph> graph = trace_->take(resolve(wanted));
  if (!graph) return wrap(std::move(graph).error(), path_);
  return graph;
}

Result<AllocationSites> find_allocation_sites(const std::string& path, const std::vector<Growth>& growth,
                                              int64_t from_ns, int64_t to_ns) {
  std::map<std::string, std::map<std::vector<std::string>, int64_t>> by_type;
  for (const Growth& row : growth)
    if (row.bytes_change() > 0) by_type[row.name];

  HP_CHECK(formats::read_profile(path, importers(), [&](profile::Recording&& chunk) -> Result<> {
    std::vector<int64_t> by_stack(chunk.stacks.size());
    for (const profile::Sample& sample : chunk.samples) {
      if (sample.event == profile::Event::alloc && sample.time_ns >= from_ns && sample.time_ns <= to_ns)
        by_stack[sample.stack] += sample.weight;
    }
    for (profile::StackId stack = 1; stack < by_stack.size(); ++stack) {
      const profile::Frame& leaf = chunk.frames[chunk.stacks[stack].frame];
      if (by_stack[stack] == 0 || !profile::is_type_frame(leaf)) continue;
      const auto sites = by_type.find(leaf.name());
      if (sites == by_type.end()) continue;
      std::vector<std::string> frames;
      for (auto at = chunk.stacks[stack].caller; at != profile::kEmptyStack; at = chunk.stacks[at].caller)
        frames.push_back(chunk.frames[chunk.stacks[at].frame].name());
      sites->second[frames] += by_stack[stack];
    }
    return {};
  }));

  AllocationSites found;
  for (const auto& [type, sites] : by_type) {
    for (const auto& [frames, bytes] : sites) found[type].push_back({bytes, frames});
  }
  for (auto& [type, sites] : found) std::ranges::stable_sort(sites, std::greater(), &AllocationSite::bytes);
  return found;
}

}  // namespace hotprobe::files
