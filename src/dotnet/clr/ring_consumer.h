#pragma once

#include "dotnet/clr/probe_link.h"
#include "dotnet/clr/probe_samples.h"
#include "dotnet/clr/sampler.h"

namespace hotprobe::dotnet::clr {

// What is read from the process itself. It is ready before the probe starts, whose first look needs the plan.
struct Readers {
  FindPdb find_pdb;
  std::unique_ptr<context::SampleContext> context;
};

// Reads the probe's records, passes each to the part that it concerns, and asks the probe what those parts
// want to know.
class RingConsumer {
 public:
  RingConsumer(const SamplerTarget& target, ProbeLink& link, const wire::Hello& hello, Readers readers,
               profile::RecordingBuilder& builder);

  // Samples older than `give_up_before_ns` wait no longer for names that they have asked for often.
  void consume(int64_t give_up_before_ns);
  void read_records();
  void ignore_after(int64_t end_ns) { end_ns_ = end_ns; }
  void finish(int64_t end_ns, bool probe_gone);
  // Once the probe has left: false if an overwritten seal hides the records after it, and so its last one.
  bool reaches_goodbye();

  size_t open_questions() const { return code_.open_questions(); }
  bool is_waiting() const { return pipeline_.waiting_since_ns().has_value(); }
  bool is_corrupt() const { return corrupt_; }
  std::optional<wire::Goodbye::Reason> goodbye() const { return goodbye_; }
  profile::Cost take_cost() { return std::exchange(cost_, {}); }

 private:
  struct Counters {
    uint64_t handler_ns = 0;
    uint64_t dropped_samples = 0;
    uint64_t dropped_records = 0;
    uint64_t threads_without_timer = 0;
    uint64_t samples_by_fallback = 0;
    uint64_t fragile_threads = 0;
    uint64_t cpu_thread_ns = 0;
    uint64_t naming_thread_ns = 0;
    uint64_t wall_thread_ns = 0;
  };

  void read_counters(int64_t now_ns);
  void ask_questions(int64_t now_ns);
  int64_t to_unix(int64_t probe_time_ns) const;

  void handle(const wire::Hello& hello);
  void handle(SampleRecord& record);
  void handle(const wire::WallTick& tick);
  void handle(const wire::ThreadStarted& event);
  void handle(const wire::ThreadEnded& event);
  void handle(NameRecord& record);
  void handle(const wire::GcPause& pause);
  void handle(MethodRecord& record);
  void handle(const IlMapRecord& record);
  void handle(const wire::CallCode& record);
  void handle(UnloadRecord& record);
  void handle(const wire::Goodbye& record);
  template <std::derived_from<wire::ModuleEvent> Event>
  void handle(Event event);

  ProbeLink& link_;
  profile::RecordingBuilder& builder_;
  int64_t start_ns_;
  int64_t clock_offset_ns_;  // Unix time minus the probe's
  int64_t end_ns_ = INT64_MAX;

  std::unique_ptr<context::SampleContext> context_;
  ProbeCode code_;
  ProbeSamples samples_;
  sampling::Pipeline pipeline_;
  sampling::ThreadWatch& threads_ = pipeline_.threads();
  std::map<uint64_t, std::string> names_before_start_;  // by managed id
  std::vector<uint32_t> threads_to_watch_;
  Counters counters_;
  uint64_t cpu_samples_ = 0;
  profile::Cost cost_;
  int64_t counted_ns_;
  int64_t progress_ns_;
  Deadline next_forgetting_ = Deadline::after(kSecond);
  bool corrupt_ = false;
  std::optional<wire::Goodbye::Reason> goodbye_;
  int64_t goodbye_ns_ = 0;
};

}  // namespace hotprobe::dotnet::clr
