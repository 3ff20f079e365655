// The runtime's own sampler suspends all managed threads about a thousand times a second, and a suspension
// cannot be called off.
#pragma once

#include <map>
#include <memory>

#include "dotnet/eventpipe/session.h"
#include "dotnet/ipc/local_view.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::eventpipe {

// Fails, with the reason, where the sampler could freeze the process.
Result<> check_sampler(const ipc::Peer& peer);
// The part of that which does not concern spin-waits.
Result<> check_thread_count(const ipc::Peer& peer);

// Adds up the sampler's suspensions, from the runtime's GC events.
class Pauses : public nettrace::Handler {
 public:
  void on_start(const nettrace::TraceInfo& info) override { info_ = info; }
  void on_event(const nettrace::Event& event) override;
  void on_loss(int64_t /*ticks*/, uint64_t /*count*/) override { begun_.clear(); }

  uint64_t count() const { return count_; }
  int64_t total_ns() const { return total_ns_; }
  int64_t longest_ns() const { return longest_ns_; }
  // Whether the latest suspension has not ended.
  bool is_paused() const { return !begun_.empty(); }
  // Not empty once the sampler should be stopped.
  const std::string& harm() const { return harm_; }
  // One sentence.
  std::string describe() const;

 private:
  void add(int64_t start_ns, int64_t end_ns);

  nettrace::TraceInfo info_;
  std::map<uint64_t, int64_t> begun_;  // by thread
  int64_t collection_end_ns_ = 0;
  uint64_t count_ = 0;
  int64_t total_ns_ = 0;
  int64_t longest_ns_ = 0;
  int64_t first_ns_ = 0;
  int64_t latest_ns_ = 0;
  int64_t stretch_start_ns_ = 0;
  int64_t stretch_paused_ns_ = 0;
  std::string harm_;
};

// A session of its own for those events, so that a user's trace holds only what was asked for. Start it
// before the sampler, and finish it after.
class PauseWatch {
 public:
  static Result<std::unique_ptr<PauseWatch>> start(ipc::Endpoint& endpoint);
  explicit PauseWatch(Session session) : session_(std::move(session)) {}

  void poll();
  void finish();
  const Pauses& pauses() const { return pauses_; }

 private:
  Session session_;
  Pauses pauses_;
  nettrace::Reader reader_{pauses_};
};

}  // namespace hotprobe::dotnet::eventpipe
