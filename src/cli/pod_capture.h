#pragma once

#include <list>

#include "cli/pod_request.h"
#include "kube/replicas.h"
#include "profile/file_format.h"

namespace hotprobe::cli {

// As capture::Capture, but of pods: each of its chunks holds them all.
class PodCapture {
 public:
  explicit PodCapture(const PodRequest& request);

  // Returns once each pod is being sampled or has failed, and fails if all have.
  Result<> start(const kube::Words& sampling_flags);
  bool run_until(Deadline deadline, const std::function<bool()>& cancelled);
  profile::Recording cut();
  profile::Recording stop();

  // "3 pods of deploy/shop"
  std::string describe();
  // After stop().
  Result<> verdict();
  // For a screen that messages would tear. They are printed at the end instead.
  void hold_messages() { quiet_ = true; }

 private:
  struct Replica {
    kube::Remote& remote;
    profile::FileReader reader;
    bool ended = false;
  };

  void pump();
  std::string read(kube::Remote& remote, size_t size);
  void take_chunk(Replica& replica);

  const PodRequest& request_;
  kube::Remotes remotes_;
  std::list<Replica> replicas_;
  kube::ReplicaMerger merger_;
  Result<> intact_;
  bool quiet_ = false;
};

}  // namespace hotprobe::cli
