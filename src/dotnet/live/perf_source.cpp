#include "dotnet/live/perf_source.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <variant>

#include "arch/kernel_registers.h"
#include "dotnet/live/perf_map_file.h"
#include "dotnet/live/perf_stacks.h"
#include "dotnet/live/perf_threads.h"
#include "dotnet/live/perf_wall.h"
#include "dotnet/live/perf_wall_stacks.h"
#include "dotnet/tracing/code_watcher.h"
#include "perf/sampler.h"
#include "target/threads.h"

namespace hotprobe::dotnet::live {
namespace {

using dotnet::tracing::CodeWatcher;
using RecordKind = perf::Record::Kind;
using Knowledge = PerfCode::Knowledge;

// The runtime sends its events every 100 ms, so a sample waits this long for the names of new code.
constexpr int64_t kNamesArriveNs = 400 * kMillisecond;
constexpr int64_t kRundownPatienceNs = 10 * kSecond;
constexpr size_t kMostWaitingBytes = 24 << 20;
// Of those, the stacks of blocked threads; a look at many goes on when there is room again.
constexpr size_t kMostSightedBytes = kMostWaitingBytes / 2;
constexpr int64_t kAnswerPatienceNs = 3 * kSecond;
constexpr int64_t kForgetEveryNs = 5 * kSecond;
constexpr int64_t kSlowestPollNs = 100 * kMillisecond;

constexpr int64_t kBetweenMapReadsNs = 10 * kMillisecond;
constexpr int64_t kBetweenWallTurnsNs = 5 * kMillisecond;

int64_t period_of(double hz) {
  return std::llround(kSecond / hz);
}

// Wall time has the stacks of running threads from the cpu samples, so it needs some of those too.
int64_t sampling_period_of(profile::Rates rates) {
  return period_of(rates.cpu_hz > 0 ? rates.cpu_hz : 2 * rates.wall_hz);
}

int64_t own_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

class PerfSource : public profile::Source {
 public:
  PerfSource(const Subject& subject, perf::Sampler sampler, std::unique_ptr<CodeWatcher> watcher,
             std::optional<PerfMapFile> perf_map, std::optional<PerfWall> wall, profile::Rates rates,
             profile::RecordingBuilder& builder)
      : process_(subject.process),
        builder_(builder),
        sampler_(std::move(sampler)),
        watcher_(std::move(watcher)),
        perf_map_(std::move(perf_map)),
        code_(process_, subject.maps, code_finder(), builder),
        stacks_(process_, *runtime_of(subject), code_, builder),
        threads_(process_, builder),
        rates_(rates),
        wall_(std::move(wall)),
        wall_stacks_(builder, stacks_.aot_program()) {
    threads_.compare_with_proc();
  }

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    take_records(now_ns, INT64_MAX);
    if (watcher_) watcher_->poll([this] { take_records(unix_ns(), INT64_MAX); });
    if (sampler_.takes_rests()) threads_.compare_with_proc();
    if (wall_ && next_look_.passed()) look_at_threads();
    const int64_t wait_ns = !watcher_ ? 0 : watcher_->awaits_rundown() ? kRundownPatienceNs : kNamesArriveNs;
    const bool has_read_map = !perf_map_ || perf_map_->read_more();
    deliver_before(now_ns - (has_read_map ? wait_ns : kRundownPatienceNs));
    if (watcher_ && now_ns - forgot_ns_ > kForgetEveryNs) {
      watcher_->table().forget_before(waiting_.empty() ? now_ns - kSecond : waiting_.front().time_ns);
      forgot_ns_ = now_ns;
    }
    return std::min({has_read_map ? kSlowestPollNs : kBetweenMapReadsNs, sampler_.ring_holds_ns() / 4,
                     wall_ ? next_look_.remaining_ns() : INT64_MAX});
  }

  profile::Interruption interruption() const override { return interruption_; }

  void set_rates(profile::Rates rates) override {
    const int64_t period_ns = sampling_period_of(rates);
    if (sampling_period_of(std::exchange(rates_, rates)) == period_ns) return;
    if (const Result<> changed = sampler_.set_period(period_ns); !changed)
      interruption_ = {changed.error().message};
  }

  // Looks take locks of the process, and cores that it may want, so our own time in them counts.
  std::optional<profile::Cost> take_cost() override {
    profile::Cost cost{.wall_sampling_ns = std::exchange(looking_ns_, 0)};
    (rates_.cpu_hz > 0 ? cost.cpu_sampling_ns : cost.wall_sampling_ns) += sampler_.take_cost_ns();
    return cost;
  }

  profile::Cleanup stop(int64_t end_ns) override {
    sampler_.stop();
    take_records(unix_ns(), end_ns);
    const bool session_ended = !watcher_ || watcher_->finish(Deadline::after(kAnswerPatienceNs));
    for (const Deadline end = Deadline::after(kAnswerPatienceNs); perf_map_ && !end.passed();) {
      if (perf_map_->read_more()) break;
    }
    deliver_before(INT64_MAX);
    if (!process_.alive()) return profile::Cleanup::target_gone;
    if (session_ended) return profile::Cleanup::untouched;
    builder_.add_note("the EventPipe session ends as soon as the process runs again; " +
                          target::no_answer_from(process_).error().message,
                      profile::NoteKind::unconfirmed_cleanup);
    return profile::Cleanup::unconfirmed;
  }

 private:
  struct WallTick {};
  struct Waiting {
    std::variant<perf::Record, PerfWall::Sighting, WallTick> item;
    int64_t time_ns;
    PerfThreads::Key thread;
    size_t bytes;
  };

  PerfCode::FindCode code_finder() {
    if (watcher_)
      return [this](uint64_t address, int64_t time_ns) { return watcher_->table().find(address, time_ns); };
    if (perf_map_)
      return [this](uint64_t address, int64_t /*time_ns*/) { return perf_map_->map().find(address); };
    return nullptr;
  }

  void look_at_threads() {
    const int64_t cpu_before_ns = own_cpu_ns();
    PerfWall::Look look = wall_->look(kMostSightedBytes - std::min(sighted_bytes_, kMostSightedBytes));
    looking_ns_ += own_cpu_ns() - cpu_before_ns;
    const int64_t now_ns = unix_ns();
    for (PerfWall::Sighting& sighting : look.changes) {
      if (watcher_ && !has_delivered_ && !sighting.stack.empty())
        stacks_.stack_of_blocked(sighting.position, sighting.stack, now_ns);
      const size_t stack_bytes = sighting.stack.size();
      sighted_bytes_ += stack_bytes;
      const PerfThreads::Key thread = threads_.key_of(sighting.tid, now_ns);
      enqueue({std::move(sighting), now_ns, thread, sizeof(Waiting) + stack_bytes});
    }
    builder_.add_loss("a thread moved while its stack was copied; its previous stack stands in", now_ns,
                      now_ns, look.missed_threads);
    if (look.is_complete) enqueue({WallTick{}, now_ns, 0, sizeof(Waiting)});
    // Jitter keeps the looks from falling into step with periodic work.
    const int64_t period_ns = period_of(rates_.wall_hz);
    next_look_ = Deadline::after(
        look.is_complete ? std::uniform_int_distribution(period_ns / 2, period_ns * 3 / 2)(random_)
                         : kBetweenWallTurnsNs);
  }

  void enqueue(Waiting waiting) { waiting_bytes_ += waiting_.emplace_back(std::move(waiting)).bytes; }

  void take_records(int64_t now_ns, int64_t end_ns) {
    for (perf::Record& record : sampler_.read()) {
      const int64_t time_ns = unix_from_monotonic(record.time_ns);
      if (record.kind == RecordKind::lost) {
        builder_.add_loss("the perf ring was full", taken_ns_, std::min(now_ns, end_ns), record.lost);
        threads_.compare_with_proc();
      } else if (record.kind == RecordKind::throttled) {
        builder_.add_note(
            "the kernel skipped samples to stay below kernel.perf_event_max_sample_rate. Fix: lower --rate");
      } else if (record.kind == RecordKind::exec) {
        interruption_ = profile::Interruption::replaced();
        exec_ns_ = std::min(exec_ns_, time_ns);
      } else if (record.kind == RecordKind::sample) {
        if (time_ns <= std::min(end_ns, exec_ns_)) hold(std::move(record), time_ns);
      } else if (record.kind == RecordKind::thread_end && time_ns <= end_ns) {
        const PerfThreads::Key thread = threads_.key_of(record.tid, time_ns);
        enqueue({std::move(record), time_ns, thread, sizeof(Waiting)});
      } else if (time_ns <= end_ns) {
        threads_.note(record, time_ns);
      }
    }
    taken_ns_ = now_ns;
  }

  void hold(perf::Record sample, int64_t time_ns) {
    if (watcher_ && !has_delivered_) stacks_.load_libraries(sample, time_ns);
    const PerfThreads::Key thread = threads_.key_of(sample.tid, time_ns);
    const size_t stack_bytes = sample.user_stack.size();
    enqueue({std::move(sample), time_ns, thread, sizeof(Waiting) + stack_bytes});
  }

  void deliver_before(int64_t time_ns) {
    if (watcher_) {
      for (const std::string& problem : watcher_->problems())
        builder_.add_note("some methods may have no name: " + problem);
    }
    if (perf_map_ && perf_map_->map().overflowed())
      builder_.add_note("some methods have no name: the perf map has more than hotprobe keeps names for");
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const Waiting& next = waiting_.front();
      const bool due = next.time_ns < time_ns;
      if (!due && waiting_bytes_ <= kMostWaitingBytes) break;
      const bool complete = due && watcher_ && !watcher_->awaits_rundown() && watcher_->problems().empty();
      code_.set_knowledge(complete ? Knowledge::complete : Knowledge::partial);
      std::visit([&](const auto& item) { this->deliver(item, next); }, next.item);
      waiting_bytes_ -= next.bytes;
      has_delivered_ = true;
    }
  }

  void deliver(const perf::Record& record, const Waiting& waiting) {
    if (record.kind == RecordKind::thread_end) {
      builder_.end_thread(waiting.thread, waiting.time_ns, true);
      wall_stacks_.forget(waiting.thread);
      return;
    }
    std::vector<unwind::FrameKey> stack = stacks_.stack_of(record, waiting.time_ns);
    // The rings are read one after another, so a thread that changed its CPU can be a moment out of order.
    delivered_ns_ = std::max(delivered_ns_, waiting.time_ns);
    if (rates_.cpu_hz > 0)
      builder_.add_sample(profile::Event::cpu, waiting.thread, delivered_ns_, record.period_ns, stack);
    if (wall_) wall_stacks_.sampled(waiting.thread, std::move(stack));
  }

  void deliver(const PerfWall::Sighting& sighting, const Waiting& waiting) {
    sighted_bytes_ -= sighting.stack.size();
    if (sighting.state != profile::ThreadState::waiting)
      return wall_stacks_.not_blocked(waiting.thread, waiting.time_ns, sighting.state, sighting.has_run);
    wall_stacks_.blocked(waiting.thread, waiting.time_ns,
                         stacks_.stack_of_blocked(sighting.position, sighting.stack, waiting.time_ns));
  }

  void deliver(const WallTick& /*tick*/, const Waiting& /*waiting*/) { builder_.count_wall_tick(); }

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  perf::Sampler sampler_;
  std::unique_ptr<CodeWatcher> watcher_;  // null if there is nobody to ask for names
  std::optional<PerfMapFile> perf_map_;   // in its place
  PerfCode code_;
  PerfStacks stacks_;
  PerfThreads threads_;
  profile::Rates rates_;

  std::optional<PerfWall> wall_;
  PerfWallStacks wall_stacks_;
  Deadline next_look_ = Deadline::after(0);
  std::minstd_rand random_{std::random_device()()};
  int64_t looking_ns_ = 0;

  std::deque<Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  size_t sighted_bytes_ = 0;
  bool has_delivered_ = false;
  int64_t delivered_ns_ = 0;
  int64_t taken_ns_ = unix_ns();
  int64_t forgot_ns_ = taken_ns_;
  int64_t exec_ns_ = INT64_MAX;
  profile::Interruption interruption_;
};

// Null, with a note, if the runtime cannot be asked.
Result<std::unique_ptr<CodeWatcher>> watch_code(const target::Process& process, ErrorKind refusal,
                                                profile::RecordingBuilder& builder) {
  if (target::is_held(process)) return target::no_answer_from(process);
  auto watcher = CodeWatcher::start(process, Deadline::after(kAnswerPatienceNs));
  if (watcher || !process.alive()) return watcher;
  const Error& error = watcher.error();
  const std::string cause = error.message.substr(0, error.message.find('\n'));
  // The note on why this engine is used has said it already.
  if (error.kind != ErrorKind::no_socket || refusal != ErrorKind::no_socket)
    builder.add_note(error.fix.empty() ? cause : cause + ". Fix: " + error.fix);
  return nullptr;
}

std::optional<PerfMapFile> open_perf_map(const target::Process& process, profile::RecordingBuilder& builder) {
  std::optional<PerfMapFile> file = PerfMapFile::find(process);
  builder.add_note(file ? fmt::format("names of managed methods come from {}, which has no source lines; "
                                      "precompiled methods show as their .dll",
                                      file->path())
                        : fmt::format("managed methods have no names: precompiled ones show as their .dll, "
                                      "and the rest as [JIT code]. Fix: {}",
                                      kPerfMapFix));
  return file;
}

}  // namespace

Result<std::unique_ptr<profile::Source>> start_perf_source(const Context& context) {
  const Subject& subject = context.subject;
  const profile::Rates rates = context.options.rates;
  profile::RecordingBuilder& builder = context.builder;
  const target::Process& process = subject.process;
  // First, so that a refusal costs the target no rundown.
  HP_CHECK(perf::check_access(process));
  std::optional<PerfWall> wall;
  if (rates.wall_hz > 0) {
    Result<PerfWall> opened = PerfWall::open(process);
    if (opened) {
      wall = std::move(*opened);
    } else if (const Error& error = opened.error(); rates.cpu_hz > 0) {
      builder.add_note(error.fix.empty() ? error.message : error.message + ". Fix: " + error.fix);
      std::erase(builder.chunk().events, profile::Event::wall);
    } else {
      return Failure(error);
    }
  }
  std::unique_ptr<CodeWatcher> watcher;
  std::optional<PerfMapFile> perf_map;
  if (runtime_of(subject)->deployment != dotnet::runtime::Deployment::native_aot) {
    HP_TRY(watcher, watch_code(process, context.refusal, builder));
    if (!watcher) perf_map = open_perf_map(process, builder);
  }
  builder.chunk().start_ns = unix_ns();
  HP_TRY(perf::Sampler sampler, perf::Sampler::start(process, {.period_ns = sampling_period_of(rates),
                                                               .register_mask = arch::perf_register_mask()}));
  if (sampler.reach() == perf::Reach::user_code) {
    builder.add_note(
        "time in the kernel is left out. Fix: run hotprobe as root or with CAP_PERFMON, or: sysctl "
        "kernel.perf_event_paranoid=1");
  }
  return std::make_unique<PerfSource>(subject, std::move(sampler), std::move(watcher), std::move(perf_map),
                                      std::move(wall), rates, builder);
}

}  // namespace hotprobe::dotnet::live
