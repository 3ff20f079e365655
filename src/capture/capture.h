#pragma once

#include <functional>
#include <memory>

#include "capture/budget.h"
#include "capture/idle_cores.h"
#include "capture/own_command.h"
#include "capture/vitals.h"
#include "profile/chunk_source.h"
#include "runtime/subject.h"

namespace hotprobe::capture {

// One process being sampled. The subject must outlive it.
class Capture : public profile::ChunkSource {
 public:
  // Returns once samples are being taken.
  static Result<std::unique_ptr<Capture>> start(const runtime::Subject& subject,
                                                const runtime::Options& options);

  // Events begin before the runtime is resumed; samples have to wait until it has started. `may_be_starting`
  // if it is not certain to wait for us, and so may have compiled code before the events begin.
  static Result<std::unique_ptr<Capture>> start_suspended(runtime::Subject& subject,
                                                          const runtime::SuspendedRuntime& suspended,
                                                          const runtime::Options& options,
                                                          bool may_be_starting);

  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override;
  profile::Recording cut() override;
  profile::Recording stop() override;
  std::string_view engine() const override { return engine_; }
  uint64_t samples_so_far() const override;
  std::vector<std::string> take_new_notes() override { return builder_.take_new_notes(); }

  const runtime::Subject& subject() const { return subject_; }
  const runtime::Options& options() const { return options_; }

  // For a closer look. They go on to the end.
  Result<> add_events(runtime::Events events);
  // Begins or ends what Vitals::split adds, in a capture that has vitals.
  void split_memory(bool splits);
  // The same for Events::memory, unless it has had that from its start.
  Result<> sample_growth(bool samples);
  // Within the budget, as those of the start are.
  void set_rates(profile::Rates rates);

 private:
  Capture(const runtime::Subject& subject, const runtime::Options& options);
  Result<> start_source();
  Result<> open_events(const runtime::EventProvider& provider, const runtime::Options& options);
  Result<> start_newest_feed();
  Result<> add_growth();
  Result<> or_note(const Result<>& outcome, std::string_view missing);
  int64_t feed_delay_ns() const;
  void start_accounting();
  void name_threads();
  void poll(bool woken);
  void account(int64_t now_ns);
  void change_rates(const Budget::Change& change);
  void read_throttling();
  profile::Recording cut_at(int64_t time_ns);

  const runtime::Subject& subject_;
  runtime::Options options_;
  target::Cgroup cgroup_;
  runtime::Instance::OwnerMarker mark_owners_;
  profile::RecordingBuilder builder_;
  std::unique_ptr<profile::Source> source_;  // null if neither cpu nor wall time is sampled
  std::vector<std::unique_ptr<runtime::EventSource>> feeds_;
  const runtime::EventSource* passing_growth_ = nullptr;  // one of them
  std::optional<VitalsWatch> vitals_;
  std::optional<IdleCores> idle_cores_;
  std::optional<OrphanWatch> orphans_;  // if the subject is a command of ours that is followed
  bool has_exited_ = false;
  std::optional<Budget> budget_;
  std::optional<profile::Rates> lowest_rates_;  // once the budget has lowered them
  std::vector<profile::Note> start_notes_;
  std::string lowering_note_;
  bool is_lowered_ = false;
  std::string engine_;
  profile::Interruption interruption_;
  int64_t next_poll_ns_ = 0;
  Deadline next_account_ = Deadline::after(0);
  // What the samples and the other feeds have cost, and each feed has yet to hear of.
  std::vector<int64_t> costs_elsewhere_ns_;

  std::optional<int64_t> process_cpu_ns_;
  target::Throttling throttling_;
  int64_t total_process_cpu_ns_ = 0;
  int64_t total_sampled_cpu_ns_ = 0;
  int64_t total_cost_ns_ = 0;
  int64_t total_throttled_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace hotprobe::capture
