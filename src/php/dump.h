// What a PHP process, or each worker of a pool, is doing right now.
#pragma once

#include <set>

#include "php/request.h"
#include "profile/recording.h"

namespace hotprobe::php {

struct DumpOptions {
  bool arguments = false;
  bool native = false;
};

struct DumpFrame {
  profile::Frame frame;
  std::optional<std::vector<std::string>> arguments;
  bool entered_from_c = false;
};

struct ThreadDump {
  pid_t pid = 0;
  uint32_t id = 0;
  uint32_t ns_id = 0;
  std::string pool;  // FPM's name for it
  bool idle = false;
  profile::ThreadState state = profile::ThreadState::waiting;
  std::string script;
  Endpoint endpoint;
  std::optional<int64_t> elapsed_ns;
  std::vector<DumpFrame> frames;  // root first
};

struct Dump {
  // Threads with one stack. The groups, and the threads in each, are oldest first; idle ones come last.
  std::vector<std::vector<ThreadDump>> groups;
  std::vector<std::string> notes;
  std::set<std::string> growing_pools;  // they start another worker when they need one
};

Result<Dump> take_dump(const target::Process& process, const Runtime& runtime, bool is_master,
                       DumpOptions options);

std::vector<std::vector<ThreadDump>> group_by_stack(std::vector<ThreadDump> threads);

// Puts each run of PHP frames on top of the execute_ex that runs it.
std::vector<DumpFrame> interleave(std::span<const profile::Frame> native, std::vector<DumpFrame> script);

struct Saturation {
  std::string pool;
  size_t workers = 0;
  size_t busy = 0;
  size_t in_one_place = 0;
  std::string function;  // where most of them are
  std::string place;     // "in curl_exec from Gateway.php:88"
  bool waiting = false;
};

// The pools that cannot grow, and in which at least nine of ten workers are busy.
std::vector<Saturation> find_saturation(const Dump& dump);

}  // namespace hotprobe::php
