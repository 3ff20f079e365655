// What samples do not show of a process: its pending awaits, and who owns its locks. Nothing is paused for
// it.
#pragma once

#include <atomic>
#include <future>

#include "analysis/summary.h"
#include "profile/chunk_source.h"
#include "runtime/subject.h"

namespace hotprobe::watch {

// Those that the summary's threads were last seen waiting for. Any `source` goes on sampling meanwhile.
std::vector<profile::AwaitedLock> read_locks(const runtime::Subject& subject,
                                             const analysis::Summary& summary, profile::ChunkSource* source);
// With a summary that has seen the threads again since.
void confirm_waiters(std::span<profile::AwaitedLock> locks, const analysis::Summary& summary);
// A failure is a note. `own` are the patterns of --own.
profile::Waits read_awaits(const runtime::Subject& subject, std::span<const std::string> own,
                           bool counts_exactly, const std::function<bool()>& cancelled);

// Takes both now and then during a capture, and puts them into its chunks. The subject must outlive it.
class CloseLooks {
 public:
  // It does nothing if `subject` is null or has no WaitReader.
  CloseLooks(const runtime::Subject* subject, analysis::FrameRules frame_rules, std::vector<std::string> own);
  ~CloseLooks() { is_over_ = true; }

  // Call it often. Searches for awaits run beside it, for at most that share of the time and no more often
  // than `every_ns`.
  void tend(double share, int64_t every_ns);
  // After a chunk has been added to the summary.
  void look_at_locks(const analysis::Summary& summary, profile::ChunkSource& source);
  // Adds all that has been found since the last call.
  void add_to(profile::Recording& chunk);

  // Waits for a search that has begun after `time_ns`, and begins it if need be. Null if there can be none.
  const profile::Waits* awaits_after(int64_t time_ns, profile::ChunkSource& source);

 private:
  struct Search {
    int64_t began_ns = 0;
    int64_t ended_ns = 0;
    profile::Waits waits;
  };

  void begin_search();
  void take_search();

  const runtime::Subject* subject_;
  analysis::FrameRules frame_rules_;
  std::vector<std::string> own_;
  std::vector<profile::AwaitedLock> locks_;  // to be confirmed
  std::vector<analysis::Finding> deadlocks_;
  std::vector<Search> searches_;
  Search latest_;
  bool has_seen_queue_ = false;
  std::atomic<bool> is_over_ = false;
  std::future<Search> running_;  // last, so that it ends first
};

}  // namespace hotprobe::watch
