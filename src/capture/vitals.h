// What the kernel says of a process: its memory, how busy its cores are, and how it has ended.
#pragma once

#include "profile/memory.h"
#include "runtime/subject.h"

namespace hotprobe::capture {

// `is_heap` may be empty, and the GC heap then counts as native.
std::vector<uint64_t> split_memory(std::span<const target::ResidentMapping> mappings,
                                   const runtime::MemoryReader::HeapTest& is_heap);

// With its parts. Of a pool it is the process that has most.
Result<profile::ResidentMemory> read_resident_memory(const runtime::Subject& subject);

// Adds them to a capture. The arguments must outlive it.
class VitalsWatch {
 public:
  VitalsWatch(const runtime::Subject& subject, const target::Cgroup& cgroup,
              profile::RecordingBuilder& builder);

  void set_splitting(bool splits);
  // Call it often. It knows when a reading is due, and notes the end as soon as it has come.
  void tend(bool has_exited);

 private:
  void read_levels(const target::Process& process);
  void read_parts(const target::Process& process, uint64_t resident_bytes);
  void note_end();
  void note_end_of_worker(std::string_view kind, std::string text);
  void follow_workers();
  bool was_oom_killed() const;

  const runtime::Subject& subject_;
  const target::Cgroup& cgroup_;
  profile::RecordingBuilder& builder_;
  runtime::MemoryReader::HeapTest is_heap_;
  std::optional<Deadline> next_parts_;
  struct Split {
    uint64_t resident_bytes = 0;
    Deadline holds = Deadline::after(0);
  } split_;  // the latest
  Deadline next_levels_ = Deadline::after(0);
  std::optional<target::MemoryUse> container_;
  // At the last reading but one, since a kill takes a while.
  struct OomKills {
    std::optional<uint64_t> in_group;
    std::optional<uint64_t> on_machine;
  } oom_kills_, latest_oom_kills_;
  std::map<pid_t, target::Process> workers_;  // pinned, since only that keeps their status for us
  bool has_ended_ = false;
};

}  // namespace hotprobe::capture
