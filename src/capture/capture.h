#pragma once

#include <functional>
#include <memory>

#include "capture/budget.h"
#include "capture/chunk_source.h"
#include "capture/options.h"
#include "dotnet/ipc/endpoint.h"
#include "dotnet/runtime/owners.h"

namespace hotprobe::php {
class OrphanWatch;
}

namespace hotprobe::capture {

class EventFeed;

// One process being sampled. The subject must outlive it.
class Capture : public ChunkSource {
 public:
  // Returns once samples are being taken.
  static Result<std::unique_ptr<Capture>> start(const Subject& subject, const Options& options);

  // For a runtime that is suspended, and that `port` reaches; the port must outlive the capture. Events begin
  // before it is resumed; samples have to wait until it has started. `may_be_starting` if it is not certain
  // to wait for us, and so may have compiled code before the events begin.
  static Result<std::unique_ptr<Capture>> start_suspended(Subject& subject, dotnet::ipc::Endpoint& port,
                                                          const Options& options, bool may_be_starting);
  ~Capture() override;

  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override;
  profile::Recording cut() override;
  profile::Recording stop() override;
  std::string_view engine() const override { return engine_; }
  uint64_t samples_so_far() const override;
  std::vector<std::string> take_new_notes() override { return builder_.take_new_notes(); }

 private:
  Capture(const Subject& subject, const Options& options);
  Result<> start_source();
  void make_feed(dotnet::ipc::Endpoint& port);
  void start_accounting();
  void name_threads();
  void poll(bool woken);
  void account(int64_t now_ns);
  void change_rates(const Budget::Change& change);
  void read_throttling();
  profile::Recording cut_at(int64_t time_ns);

  const Subject& subject_;
  Options options_;
  target::Cgroup cgroup_;
  dotnet::runtime::Owners owners_;
  profile::RecordingBuilder builder_;
  std::unique_ptr<profile::Source> source_;  // null if neither cpu nor wall time is sampled
  std::unique_ptr<dotnet::ipc::Endpoint> port_;
  std::unique_ptr<EventFeed> feed_;            // null unless EventPipe is used
  std::unique_ptr<php::OrphanWatch> orphans_;  // null unless the subject is a command of ours with PHP
  bool has_exited_ = false;
  std::optional<Budget> budget_;
  profile::Rates lowest_rates_;
  std::string lowering_note_;
  bool is_lowered_ = false;
  std::string engine_;
  profile::Interruption interruption_;
  int64_t next_poll_ns_ = 0;
  Deadline next_account_ = Deadline::after(0);
  int64_t sampling_cost_ns_ = 0;  // that the feed has yet to hear of

  std::optional<int64_t> process_cpu_ns_;
  target::Throttling throttling_;
  int64_t total_process_cpu_ns_ = 0;
  int64_t total_sampled_cpu_ns_ = 0;
  int64_t total_cost_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace hotprobe::capture
