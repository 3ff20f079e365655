// The threads of a stream, and the builder's keys for them.
#pragma once

#include <unordered_map>

#include "dotnet/events/survey.h"

namespace hotprobe::dotnet::events {

class StreamThreads {
 public:
  struct Known {
    profile::RecordingBuilder::ThreadKey key = 0;
    bool ours = false;  // not another source's
    int64_t last_seen_ns = 0;
    // Of its wall samples.
    uint64_t last_tick = 0;
    int64_t covered_ns = 0;
    size_t last_entry = SIZE_MAX;  // in the queue
  };

  StreamThreads(profile::RecordingBuilder& builder, const Survey* survey, bool shared)
      : builder_(builder), survey_(survey), shared_(shared) {}

  Known& find(uint32_t process, uint64_t thread, int64_t time_ns);
  void name(uint32_t process, uint64_t thread, std::string_view name);

  // After the queue has been emptied. In a live stream it forgets the threads that have long been silent.
  void after_flush(int64_t now_ns);
  // Ends the threads that the sampler no longer found.
  void end_vanished(uint64_t last_tick);

 private:
  using Id = std::pair<uint32_t, uint64_t>;
  struct IdHash {
    size_t operator()(const Id& id) const { return id.second * 31 + id.first; }
  };

  profile::RecordingBuilder::ThreadKey add(const Id& id, int64_t time_ns);

  profile::RecordingBuilder& builder_;
  const Survey* survey_;
  bool shared_;
  std::unordered_map<Id, Known, IdHash> threads_;
  std::unordered_map<Id, std::string, IdHash> names_;
  Known overflow_;  // stands for all threads past the limit
};

}  // namespace hotprobe::dotnet::events
