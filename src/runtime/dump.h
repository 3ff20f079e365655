// What a process, or each worker of a pool, is doing right now.
#pragma once

#include <sys/types.h>

#include <set>

#include "base/result.h"
#include "profile/recording.h"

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
  std::optional<HeapUsage> memory;
  std::optional<int64_t> elapsed_ns;
  std::vector<DumpFrame> frames;  // root first
};

// A pool that has next to no worker left for a new request.
struct Saturation {
  std::string pool;
  size_t workers = 0;
  size_t busy = 0;
  size_t in_one_place = 0;
  std::string function;  // where most of them are
  std::string place;     // "in curl_exec from Gateway.php:88"
  bool waiting = false;
};

struct Dump {
  // Threads with one stack. The groups, and the threads in each, are oldest first; idle ones come last.
  std::vector<std::vector<ThreadDump>> groups;
  std::vector<std::string> notes;
  std::set<std::string> growing_pools;  // they start another worker when they need one
  std::vector<Saturation> saturated_pools;
};

// Reads all stacks at one moment.
class StackDumper {
 public:
  virtual ~StackDumper() = default;
  virtual Result<Dump> dump(const Subject& subject, DumpOptions options) const = 0;
};

}  // namespace hotprobe::runtime
