#pragma once

#include "php/process_set.h"
#include "php/saturation.h"

namespace hotprobe::php {

// Gives a recording a span for each wall look that finds a pool saturated. The arguments must outlive it.
class PoolWatch {
 public:
  PoolWatch(const target::Process& process, const Runtime& runtime, profile::RecordingBuilder& builder)
      : process_(process), runtime_(runtime), builder_(builder) {}

  void look(ProcessSet& processes, int64_t now_ns);

 private:
  struct Limit {
    int64_t read_ns = 0;
    size_t workers = 0;
    bool is_reached = false;
    profile::Saturation facts;
  };

  bool is_at_limit(profile::Saturation& pool, pid_t worker, int64_t now_ns);

  const target::Process& process_;
  const Runtime& runtime_;
  profile::RecordingBuilder& builder_;
  std::map<std::string, Limit> limits_;
  int64_t looked_ns_ = 0;
};

}  // namespace hotprobe::php
