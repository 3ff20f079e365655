#pragma once

#include <list>

#include "cli/pods/pod_request.h"
#include "kube/replicas.h"
#include "profile/chunk_source.h"
#include "profile/file_format.h"

namespace hotprobe::cli {

// Each of its chunks holds all the pods.
class PodCapture : public profile::ChunkSource {
 public:
  explicit PodCapture(const PodRequest& request);

  // Returns once each pod is being sampled or has failed, and fails if all have.
  Result<> start(const kube::Words& sampling_flags);
  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override;
  profile::Recording cut() override;
  profile::Recording stop() override;
  // Both as of the last chunk.
  std::string_view engine() const override { return engine_; }
  uint64_t samples_so_far() const override { return samples_; }
  // It prints them itself, with the name of their pod.
  std::vector<std::string> take_new_notes() override { return {}; }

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
  std::string engine_;
  uint64_t samples_ = 0;
  bool quiet_ = false;
};

}  // namespace hotprobe::cli
