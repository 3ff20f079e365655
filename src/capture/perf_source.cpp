#include "capture/perf_source.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "capture/perf_stacks.h"
#include "capture/perf_threads.h"
#include "dotnet/tracing/code_watcher.h"
#include "perf/sampler.h"
#include "target/threads.h"
#include "unwind/perf_registers.h"

namespace hotprobe::capture {
namespace {

using dotnet::tracing::CodeWatcher;
using Kind = perf::Record::Kind;
using Knowledge = PerfCode::Knowledge;

// The runtime sends its events every 100 ms, so a sample waits this long for the names of new code.
constexpr int64_t kNamesArriveNs = 400 * kMillisecond;
constexpr int64_t kRundownPatienceNs = 10 * kSecond;
constexpr size_t kMostWaitingBytes = 24 << 20;
constexpr int64_t kAnswerPatienceNs = 3 * kSecond;
constexpr int64_t kForgetEveryNs = 5 * kSecond;
constexpr int64_t kSlowestPollNs = 100 * kMillisecond;

int64_t period_of(double hz) {
  return std::llround(kSecond / hz);
}

class PerfSource : public profile::Source {
 public:
  PerfSource(const Subject& subject, perf::Sampler sampler, std::unique_ptr<CodeWatcher> watcher,
             profile::RecordingBuilder& builder)
      : process_(subject.process),
        builder_(builder),
        sampler_(std::move(sampler)),
        watcher_(std::move(watcher)),
        code_(process_, subject.maps, watcher_ ? &watcher_->table() : nullptr, builder),
        stacks_(process_, *subject.dotnet(), code_, builder),
        threads_(process_, builder) {
    threads_.compare_with_proc();
  }

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    take_records(now_ns, INT64_MAX);
    if (watcher_) watcher_->poll([this] { take_records(unix_ns(), INT64_MAX); });
    const int64_t wait_ns = !watcher_ ? 0 : watcher_->awaits_rundown() ? kRundownPatienceNs : kNamesArriveNs;
    deliver_before(now_ns - wait_ns);
    if (watcher_ && now_ns - forgot_ns_ > kForgetEveryNs) {
      watcher_->table().forget_before(waiting_.empty() ? now_ns - kSecond : waiting_.front().time_ns);
      forgot_ns_ = now_ns;
    }
    return std::min(kSlowestPollNs, sampler_.ring_holds_ns() / 4);
  }

  std::string interruption() const override { return interruption_; }

  void set_rates(profile::Rates rates) override {
    if (const Result<> changed = sampler_.set_period(period_of(rates.cpu_hz)); !changed)
      interruption_ = changed.error().message;
  }

  // The work is done in the kernel's interrupts and context switches, which nothing accounts for.
  std::optional<profile::Cost> take_cost() override { return std::nullopt; }

  profile::Cleanup stop(int64_t end_ns) override {
    sampler_.stop();
    take_records(unix_ns(), end_ns);
    const bool session_ended = !watcher_ || watcher_->finish(Deadline::after(kAnswerPatienceNs));
    deliver_before(INT64_MAX);
    if (!process_.alive()) return profile::Cleanup::target_gone;
    return session_ended ? profile::Cleanup::untouched : profile::Cleanup::unconfirmed;
  }

 private:
  struct Waiting {
    perf::Record sample;
    int64_t time_ns;
    PerfThreads::Key thread;
    size_t bytes() const { return sizeof(Waiting) + sample.user_stack.size(); }
  };

  void take_records(int64_t now_ns, int64_t end_ns) {
    for (perf::Record& record : sampler_.read()) {
      const int64_t time_ns = unix_from_monotonic(record.time_ns);
      if (record.kind == Kind::lost) {
        builder_.add_loss("the perf ring was full", taken_ns_, std::min(now_ns, end_ns), record.lost);
        threads_.compare_with_proc();
      } else if (record.kind == Kind::throttled) {
        builder_.add_note(
            "the kernel skipped samples to stay below kernel.perf_event_max_sample_rate. Fix: lower --rate");
      } else if (record.kind == Kind::exec) {
        interruption_ = "the process replaced its program";
        exec_ns_ = std::min(exec_ns_, time_ns);
      } else if (record.kind == Kind::sample) {
        if (time_ns <= std::min(end_ns, exec_ns_)) hold(std::move(record), time_ns);
      } else if (time_ns <= end_ns) {
        threads_.note(record, time_ns);
      }
    }
    taken_ns_ = now_ns;
  }

  void hold(perf::Record sample, int64_t time_ns) {
    if (watcher_ && !has_delivered_) stacks_.load_libraries(sample, time_ns);
    const PerfThreads::Key thread = threads_.key_of(sample.tid, time_ns);
    waiting_bytes_ += waiting_.emplace_back(Waiting{std::move(sample), time_ns, thread}).bytes();
  }

  void deliver_before(int64_t time_ns) {
    if (watcher_) {
      for (const std::string& problem : watcher_->problems())
        builder_.add_note("some methods may have no name: " + problem);
    }
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const Waiting& next = waiting_.front();
      const bool due = next.time_ns < time_ns;
      if (!due && waiting_bytes_ <= kMostWaitingBytes) break;
      const bool complete = due && watcher_ && !watcher_->awaits_rundown() && watcher_->problems().empty();
      code_.set_knowledge(complete ? Knowledge::complete : Knowledge::partial);
      // The rings are read one after another, so a thread that changed its CPU can be a moment out of order.
      delivered_ns_ = std::max(delivered_ns_, next.time_ns);
      builder_.add_sample(profile::Event::cpu, next.thread, delivered_ns_, next.sample.period_ns,
                          stacks_.stack_of(next.sample, next.time_ns));
      waiting_bytes_ -= next.bytes();
      has_delivered_ = true;
    }
  }

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  perf::Sampler sampler_;
  std::unique_ptr<CodeWatcher> watcher_;  // null if there is nobody to ask for names
  PerfCode code_;
  PerfStacks stacks_;
  PerfThreads threads_;

  std::deque<Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  bool has_delivered_ = false;
  int64_t delivered_ns_ = 0;
  int64_t taken_ns_ = unix_ns();
  int64_t forgot_ns_ = taken_ns_;
  int64_t exec_ns_ = INT64_MAX;
  std::string interruption_;
};

// Null, with a note, if the runtime cannot be asked.
Result<std::unique_ptr<CodeWatcher>> watch_code(const target::Process& process,
                                                profile::RecordingBuilder& builder) {
  if (target::is_held(process)) return dotnet::runtime::no_answer_from(process);
  auto watcher = CodeWatcher::start(process, Deadline::after(kAnswerPatienceNs));
  if (watcher || !process.alive()) return watcher;
  const Error& error = watcher.error();
  const std::string cause = error.message.substr(0, error.message.find('\n'));
  // The reason for choosing this engine may have said it already.
  if (std::ranges::none_of(builder.all_notes(),
                           [&](const std::string& note) { return note.contains(cause); }))
    builder.add_note(error.fix.empty() ? cause : cause + ". Fix: " + error.fix);
  builder.add_note(
      "managed methods have no names: precompiled ones show as their .dll, and the rest as [JIT code]");
  return nullptr;
}

}  // namespace

Result<std::unique_ptr<profile::Source>> start_perf_source(const Subject& subject, double cpu_hz,
                                                           profile::RecordingBuilder& builder) {
  const target::Process& process = subject.process;
  // First, so that a refusal costs the target no rundown.
  HP_CHECK(perf::check_access(process));
  std::unique_ptr<CodeWatcher> watcher;
  if (subject.dotnet()->deployment != dotnet::runtime::Deployment::native_aot) {
    HP_TRY(watcher, watch_code(process, builder));
  }
  builder.chunk().start_ns = unix_ns();
  HP_TRY(perf::Sampler sampler,
         perf::Sampler::start(
             process, {.period_ns = period_of(cpu_hz), .register_mask = unwind::perf_register_mask()}));
  if (sampler.reach() == perf::Reach::user_code) {
    builder.add_note(
        "time in the kernel is left out. Fix: run hotprobe as root or with CAP_PERFMON, or: sysctl "
        "kernel.perf_event_paranoid=1");
  }
  return std::make_unique<PerfSource>(subject, std::move(sampler), std::move(watcher), builder);
}

}  // namespace hotprobe::capture
