#include "dotnet/live/perf_source.h"

#include <algorithm>
#include <cmath>

#include "arch/kernel_registers.h"
#include "base/cpu_clock.h"
#include "dotnet/context/sample_context.h"
#include "dotnet/live/perf_map_file.h"
#include "dotnet/live/perf_stacks.h"
#include "dotnet/live/perf_wall.h"
#include "dotnet/tracing/code_watcher.h"
#include "perf/sampler.h"
#include "sampling/pipeline.h"

namespace hotprobe::dotnet::live {
namespace {

using dotnet::tracing::CodeWatcher;
using RecordKind = perf::Record::Kind;
using Knowledge = PerfCode::Knowledge;

// The runtime sends its events every 100 ms, so a sample waits this long for the names of new code.
constexpr int64_t kNamesArriveNs = 400 * kMillisecond;
constexpr int64_t kRundownTimeoutNs = 10 * kSecond;
// For the stacks of blocked threads; a look at many goes on when there is room again.
constexpr size_t kMaxSightedBytes = sampling::Pipeline::kMaxWaitingBytes / 2;
constexpr int64_t kAnswerTimeoutNs = 3 * kSecond;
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

// Where the names of managed code come from: the first of these that is there.
struct Naming {
  std::unique_ptr<CodeWatcher> watcher;
  std::unique_ptr<context::SampleContext> context;  // never null, but it may have no finder
  std::optional<PerfMapFile> perf_map;
  clr::FindPdb find_pdb;
};

class PerfSource : public profile::Source {
 public:
  PerfSource(const Subject& subject, perf::Sampler sampler, Naming naming, std::optional<PerfWall> wall,
             profile::Rates rates, profile::RecordingBuilder& builder)
      : process_(subject.process),
        builder_(builder),
        sampler_(std::move(sampler)),
        watcher_(std::move(naming.watcher)),
        context_(std::move(naming.context)),
        perf_map_(std::move(naming.perf_map)),
        code_(process_, std::move(naming.find_pdb), code_map(), watcher_ ? nullptr : context_->code_finder(),
              builder),
        stacks_(process_, *runtime_of(subject), code_, builder),
        pipeline_({process_, builder, sampling::ThreadWatch::Ids::ours},
                  clr::managed_wall_stacks(builder, stacks_.aot_program()), builder),
        rates_(rates),
        wall_(std::move(wall)) {
    threads_.scan(unix_ns());
  }

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    take_records(now_ns, INT64_MAX);
    if (watcher_) watcher_->poll([this] { take_records(unix_ns(), INT64_MAX); });
    if (sampler_.takes_rests() || std::exchange(has_lost_records_, false) || next_scan_.passed()) {
      threads_.scan(now_ns);
      next_scan_ = Deadline::after(kSecond);
    }
    if (wall_ && next_look_.passed()) look_at_threads();
    const int64_t wait_ns = !watcher_ ? 0 : watcher_->awaits_rundown() ? kRundownTimeoutNs : kNamesArriveNs;
    const bool has_read_map = !perf_map_ || perf_map_->read_more();
    deliver_before(now_ns - (has_read_map ? wait_ns : kRundownTimeoutNs));
    if (!perf_map_ && code_map() != nullptr && now_ns - forgot_ns_ > kForgetEveryNs) {
      code_map()->forget_before(pipeline_.waiting_since_ns().value_or(now_ns - kSecond));
      forgot_ns_ = now_ns;
    }
    return std::min({has_read_map ? kSlowestPollNs : kBetweenMapReadsNs, sampler_.until_next_read_ns(),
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
    const bool session_ended = !watcher_ || watcher_->finish(Deadline::after(kAnswerTimeoutNs));
    for (const Deadline end = Deadline::after(kAnswerTimeoutNs); perf_map_ && !end.passed();) {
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
  // The runtime is not asked for names: they come by themselves, or not at all.
  template <typename Copy>
  class Sample : public sampling::RawSample {
   public:
    Sample(PerfSource& source, Copy copy, size_t stack_bytes, int64_t taken_ns)
        : RawSample(source.threads_.key_of(copy.tid, taken_ns), taken_ns, sizeof copy + stack_bytes),
          source_(source),
          copy_(std::move(copy)) {}

    bool try_to_name(sampling::Urgency urgency) override {
      if (urgency != sampling::Urgency::can_wait)
        source_.prepare_names(urgency == sampling::Urgency::overdue);
      return urgency != sampling::Urgency::can_wait;
    }
    void deliver(sampling::Pipeline& /*pipeline*/) override { source_.deliver(copy_, *this); }

   private:
    PerfSource& source_;
    Copy copy_;
  };

  template <typename Copy>
  void push(Copy& copy, size_t stack_bytes, int64_t time_ns) {
    pipeline_.push(std::make_unique<Sample<Copy>>(*this, std::move(copy), stack_bytes, time_ns));
  }

  CodeMap* code_map() {
    if (watcher_) return &watcher_->table();
    if (context_->code_finder() != nullptr) return &found_code_;
    return perf_map_ ? &perf_map_->map() : nullptr;
  }

  void look_at_threads() {
    const int64_t cpu_before_ns = own_cpu_ns();
    PerfWall::Look look = wall_->look(kMaxSightedBytes - std::min(sighted_bytes_, kMaxSightedBytes));
    looking_ns_ += own_cpu_ns() - cpu_before_ns;
    const int64_t now_ns = unix_ns();
    for (PerfWall::Sighting& sighting : look.changes) {
      if (watcher_ && !has_delivered_ && !sighting.stack.empty())
        stacks_.stack_of_blocked(sighting.position, sighting.stack, now_ns);
      if (!sighting.stack.empty())
        sighting.objects = context_->copy_from_outside(sighting.position.sp, sighting.stack);
      sighted_bytes_ += sighting.stack.size();
      push(sighting, sighting.stack.size() + sighting.objects.size(), now_ns);
    }
    missed_threads_ += look.missed_threads;
    if (look.is_complete) pipeline_.push_wall_look(now_ns, std::exchange(missed_threads_, 0));
    // Jitter keeps the looks from falling into step with periodic work.
    const int64_t period_ns = period_of(rates_.wall_hz);
    next_look_ = Deadline::after(
        look.is_complete ? std::uniform_int_distribution(period_ns / 2, period_ns * 3 / 2)(random_)
                         : kBetweenWallTurnsNs);
  }

  void take_records(int64_t now_ns, int64_t end_ns) {
    for (perf::Record& record : sampler_.read()) {
      const int64_t time_ns = unix_from_monotonic(record.time_ns);
      if (record.kind == RecordKind::lost) {
        builder_.add_loss("the perf ring was full", taken_ns_, std::min(now_ns, end_ns), record.lost);
        has_lost_records_ = true;
      } else if (record.kind == RecordKind::throttled) {
        builder_.add_note(
            "the kernel skipped samples to stay below kernel.perf_event_max_sample_rate. Fix: lower --rate");
      } else if (record.kind == RecordKind::exec) {
        interruption_ = profile::Interruption::replaced();
        exec_ns_ = std::min(exec_ns_, time_ns);
      } else if (record.kind != RecordKind::other && time_ns <= end_ns) {
        take_record(record, time_ns);
      }
    }
    taken_ns_ = now_ns;
  }

  void take_record(perf::Record& record, int64_t time_ns) {
    if (record.kind == RecordKind::thread_start)
      return threads_.started(record.tid, time_ns, record.parent_tid);
    threads_.key_of(record.tid, time_ns);
    if (record.kind == RecordKind::thread_end) threads_.ended(record.tid, time_ns);
    if (record.kind == RecordKind::rename) threads_.named(record.tid, record.name);
    if (record.kind != RecordKind::sample || time_ns > exec_ns_) return;
    if (watcher_ && !has_delivered_) stacks_.load_libraries(record, time_ns);
    push(record, record.user_stack.size(), time_ns);
  }

  void deliver_before(int64_t time_ns) {
    if (watcher_) {
      for (const std::string& problem : watcher_->problems())
        builder_.add_note("some methods may have no name: " + problem);
    }
    if (perf_map_ && perf_map_->map().overflowed())
      builder_.add_note("some methods have no name: the perf map has more than hotprobe keeps names for");
    pipeline_.advance(time_ns);
  }

  void prepare_names(bool is_overdue) {
    const bool complete =
        is_overdue && watcher_ && !watcher_->awaits_rundown() && watcher_->problems().empty();
    code_.set_knowledge(complete ? Knowledge::complete : Knowledge::partial);
    has_delivered_ = true;
  }

  void deliver(const perf::Record& record, const sampling::RawSample& sample) {
    unwind::Walk walk = stacks_.stack_of(record, sample.time_ns);
    context_->name_runtime(walk, sample.thread, std::nullopt);
    sampling::Frames stack = context_->describe(walk.frames, walk.places).frames;
    if (rates_.cpu_hz > 0) pipeline_.add_cpu(sample, record.period_ns, stack);
    if (wall_) pipeline_.wall().note_cpu_stack(sample.thread, std::move(stack));
  }

  // /proc has a stack only for a thread that is blocked.
  void deliver(const PerfWall::Sighting& sighting, const sampling::RawSample& sample) {
    sighted_bytes_ -= sighting.stack.size();
    sampling::WallStacks& wall = pipeline_.wall();
    if (sighting.state != profile::ThreadState::waiting) {
      context_->stops_waiting(sample.thread);
      return wall.observe_state(sample.thread, sample.time_ns, sighting.state, sighting.has_run);
    }
    const unwind::Walk walk = stacks_.stack_of_blocked(sighting.position, sighting.stack, sample.time_ns);
    const profile::Thread* thread = builder_.find_thread(sample.thread);
    context_->observe_wall(wall,
                           {sample.thread, thread != nullptr ? thread->ns_id : 0, sample.time_ns,
                            sighting.position.sp, sighting.stack},
                           sighting.state, context_->describe(walk.frames, walk.places, sighting.objects),
                           sighting.objects);
    for (const uint32_t holder : context_->take_first_holders()) {
      if (const profile::Thread* known = builder_.find_thread(builder_.thread_with_ns_id(holder)))
        wall_->look_again(known->os_id);
    }
  }

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  perf::Sampler sampler_;
  std::unique_ptr<CodeWatcher> watcher_;  // null if there is nobody to ask for names
  std::unique_ptr<context::SampleContext> context_;
  CodeMap found_code_;
  std::optional<PerfMapFile> perf_map_;
  PerfCode code_;
  PerfStacks stacks_;
  sampling::Pipeline pipeline_;
  sampling::ThreadWatch& threads_ = pipeline_.threads();
  profile::Rates rates_;

  std::optional<PerfWall> wall_;
  Deadline next_scan_ = Deadline::after(kSecond);
  bool has_lost_records_ = false;
  uint64_t missed_threads_ = 0;  // in the look that is under way
  Deadline next_look_ = Deadline::after(0);
  std::minstd_rand random_{std::random_device()()};
  int64_t looking_ns_ = 0;

  size_t sighted_bytes_ = 0;
  bool has_delivered_ = false;
  int64_t taken_ns_ = unix_ns();
  int64_t forgot_ns_ = taken_ns_;
  int64_t exec_ns_ = INT64_MAX;
  profile::Interruption interruption_;
};

// Null, with a note, if the runtime cannot be asked.
Result<std::unique_ptr<CodeWatcher>> watch_code(const target::Process& process, ErrorKind refusal,
                                                profile::RecordingBuilder& builder) {
  if (target::is_held(process)) return target::no_answer_from(process);
  auto watcher = CodeWatcher::start(process, Deadline::after(kAnswerTimeoutNs));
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
  Naming naming{.find_pdb = clr::pdbs_of(process, subject.maps, builder)};
  const bool has_jit = runtime_of(subject)->deployment != dotnet::runtime::Deployment::native_aot;
  if (has_jit) {
    HP_TRY(naming.watcher, watch_code(process, context.refusal, builder));
  }
  naming.context = std::make_unique<dotnet::context::SampleContext>(process, *runtime_of(subject),
                                                                    naming.find_pdb, builder);
  if (has_jit && !naming.watcher && naming.context->code_finder() == nullptr)
    naming.perf_map = open_perf_map(process, builder);
  const auto is_kestrel = [](const target::Mapping& mapping) {
    return mapping.path.ends_with("Kestrel.Core.dll");
  };
  if (rates.cpu_hz > 0 && std::ranges::any_of(subject.maps, is_kestrel))
    builder.add_note(
        "with the perf engine, only threads that are blocked have their request and async callers");
  builder.chunk().start_ns = unix_ns();
  HP_TRY(perf::Sampler sampler, perf::Sampler::start(process, {.period_ns = sampling_period_of(rates),
                                                               .register_mask = arch::perf_register_mask()}));
  if (sampler.reach() == perf::Reach::user_code) {
    builder.add_note(
        "time in the kernel is left out. Fix: run hotprobe as root or with CAP_PERFMON, or: sysctl "
        "kernel.perf_event_paranoid=1");
  }
  return std::make_unique<PerfSource>(subject, std::move(sampler), std::move(naming), std::move(wall), rates,
                                      builder);
}

}  // namespace hotprobe::dotnet::live
