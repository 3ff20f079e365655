// The threads of a stream, and the builder's keys for them.
#pragma once

#include "dotnet/events/survey.h"
#include "profile/thread_registry.h"

namespace hotprobe::dotnet::events {

class StreamThreads {
 public:
  struct WallSamples {
    uint64_t last_tick = 0;
    int64_t covered_ns = 0;
    size_t last_entry = SIZE_MAX;  // in the queue
  };
  using Known = profile::ThreadRegistry<WallSamples>::Entry;

  StreamThreads(profile::RecordingBuilder& builder, const Survey* survey, bool shared)
      : builder_(builder), survey_(survey), shared_(shared), registry_(builder) {}

  Known& find(uint32_t process, uint64_t thread, int64_t time_ns);
  void name(uint32_t process, uint64_t thread, std::string_view name);

  // After the queue has been emptied. In a live stream it forgets the threads that have long been silent.
  void after_flush(int64_t now_ns);
  // Ends the threads that the sampler no longer found.
  void end_vanished(uint64_t last_tick);

 private:
  profile::Thread describe(profile::ThreadId id, int64_t time_ns);

  profile::RecordingBuilder& builder_;
  const Survey* survey_;
  bool shared_;
  profile::ThreadRegistry<WallSamples> registry_;
  std::map<profile::ThreadId, std::string> names_;
  Known overflow_;  // stands for all threads past the limit
};

}  // namespace hotprobe::dotnet::events
