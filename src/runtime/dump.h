// What a process, or each worker of a pool, is doing right now.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "profile/workers.h"

namespace hotprobe::runtime {

struct Subject;

struct DumpOptions {
  bool arguments = false;
  bool native = false;
};

struct DumpFrame {
  profile::Frame frame;
  std::optional<std::vector<std::string>> arguments;
  bool entered_from_c = false;
};

struct HeapUsage {
  uint64_t bytes = 0;
  uint64_t peak_bytes = 0;
  std::optional<uint64_t> limit_bytes;
};

struct ThreadDump {
  pid_t pid = 0;
  uint32_t id = 0;
  uint32_t ns_id = 0;
  std::string pool;
  bool idle = false;
  profile::ThreadState state = profile::ThreadState::waiting;
  std::string script;
  std::string method;  // this and the path are empty outside a web server
  std::string path;
  std::string route;
  std::string query;
  std::optional<pid_t>
      lock_holder;        // of the file whose lock it waits for; 0 if that is none of these workers
  bool is_worker = true;  // else it only leads them
  std::optional<HeapUsage> memory;
  std::optional<int64_t> elapsed_ns;
  std::vector<DumpFrame> frames;  // root first
};

using profile::Saturation;

struct Dump {
  // Threads with one stack. The groups, and the threads in each, are oldest first; idle ones come last.
  std::vector<std::vector<ThreadDump>> groups;
  std::vector<std::string> notes;
  std::vector<Saturation> saturated_pools;
};

// Reads all stacks at one moment.
class StackDumper {
 public:
  virtual ~StackDumper() = default;
  virtual Result<Dump> dump(const Subject& subject, DumpOptions options) const = 0;
};

}  // namespace hotprobe::runtime
