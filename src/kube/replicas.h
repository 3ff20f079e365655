// Makes one series of chunks out of those of several pods.
#pragma once

#include <map>

#include "kube/objects.h"
#include "profile/merger.h"

namespace hotprobe::kube {

void label_with_pod(profile::Recording& chunk, const Pod& pod, const std::string& container);

class ReplicaMerger {
 public:
  // With `several`, notes say which pod they are about.
  explicit ReplicaMerger(bool several) : several_(several) {}

  void add(const Pod& pod, const std::string& container, profile::Recording chunk);
  // For a pod whose capture has ended without its last chunk.
  void add_loss(const Pod& pod, const std::string& reason);
  bool has_seen_any() const { return !cpu_limits_.empty(); }
  // All that was added since the last time, as one chunk.
  profile::Recording take();

 private:
  std::string about(const Pod& pod, const std::string& text) const;

  bool several_;
  profile::Merger merger_;
  std::map<std::pair<std::string, uint64_t>, uint64_t> thread_ids_;  // by pod and its own id
  uint64_t threads_seen_ = 0;
  std::map<std::string, double> cpu_limits_;
  profile::Cleanup worst_cleanup_ = profile::Cleanup::not_checked;
  std::string loss_;
  int64_t end_ns_ = 0;
};

}  // namespace hotprobe::kube
