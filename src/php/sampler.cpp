#include "php/sampler.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "php/cpu_alarms.h"
#include "php/cpu_weights.h"
#include "php/roster.h"

namespace hotprobe::php {
namespace {

using profile::RecordingBuilder;
using profile::ThreadState;
using State = Stack::State;

constexpr int64_t kSettleNs = 100 * kMillisecond;
// In a large pool a worker that was idle is looked at in one tick of four, chosen by chance, and what is then
// found counts four times. That costs precision, but favours no part of a request.
constexpr size_t kLargePool = 32;
constexpr int kIdleStride = 4;
// A longer gap means that we were held up ourselves, and one stack cannot stand for it.
constexpr int64_t kLongestGapNs = 500 * kMillisecond;

// On a core that it shares with PHP, the sampler would often run only once PHP sleeps, and so see too much
// sleep. From Linux 6.12 a short time slice lets it go first; it gets no more CPU for that.
void ask_for_prompt_wakeups() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.slice_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

class Sampler final : public profile::Source {
 public:
  Sampler(const target::Process& process, const Runtime& runtime, profile::Rates rates,
          RecordingBuilder& builder)
      : process_(process), builder_(builder), roster_(process, runtime, builder), rates_(rates) {
    // An alarm names a process, and so is of no use where that has several interpreters.
    if (rates.are_low() && rates.cpu_hz > 0 && !runtime.build.thread_safe)
      alarms_ = CpuAlarms::create(process.pid(), static_cast<int64_t>(kSecond / rates.cpu_hz));
    ask_for_prompt_wakeups();
    refresh(last_tick_ns_);
  }

  bool sees_nothing() {
    return !roster_.is_master() && std::ranges::all_of(roster_.members(), [](const auto& entry) {
      return entry.second.threads.empty();
    });
  }

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    if (alarms_) answer_alarms(now_ns);
    if (now_ns >= next_tick_ns_) tick(now_ns);
    if (now_ns - settled_ns_ >= kSettleNs) {
      settle(now_ns);
      refresh(now_ns);
    }
    return std::max<int64_t>(0, next_tick_ns_ - unix_ns());
  }

  int wake_fd() const override { return alarms_ ? alarms_->fd() : -1; }
  std::string interruption() const override { return interruption_; }
  void set_rates(profile::Rates rates) override { rates_ = rates; }
  std::optional<profile::Cost> take_cost() override { return std::nullopt; }

  profile::Cleanup stop(int64_t end_ns) override {
    settle(end_ns);
    builder_.stop_observing(end_ns);
    return profile::Cleanup::untouched;
  }

 private:
  struct CpuSample {
    RecordingBuilder::ThreadKey thread;
    int64_t time_ns, claimed_ns;
    std::vector<RecordingBuilder::FrameKey> frames;
    profile::Labels labels;
  };
  struct Tick {
    int64_t time_ns = 0;
    int64_t cpu_period_ns = 0;  // 0 if it takes no cpu samples
    bool wall = false;
  };

  // Says whether an event of rate `hz` falls on this tick, of those that come at `tick_hz`.
  static bool is_due(double& credit, double hz, double tick_hz) {
    credit += hz / tick_hz;
    if (hz == 0 || credit < 1) return false;
    credit -= 1;
    return true;
  }

  void refresh(int64_t now_ns) {
    roster_.refresh(now_ns);
    if (!alarms_) return;
    std::vector<pid_t> pids;
    pids.reserve(roster_.members().size());
    for (const auto& [pid, member] : roster_.members()) {
      if (member.reader) pids.push_back(pid);
    }
    if (!alarms_->watch(pids))
      builder_.add_note("some workers got no CPU timer, so their time is missing. Fix: raise ulimit -i");
  }

  // Where the process has gone to sleep before we look, its next sample stands for this period too.
  void answer_alarms(int64_t now_ns) {
    for (const CpuAlarms::Ring& ring : alarms_->take()) {
      const auto member = roster_.members().find(ring.pid);
      if (member == roster_.members().end() || member->second.threads.empty()) continue;
      Watched& thread = member->second.threads.begin()->second;
      thread.was_idle = false;
      const size_t samples_before = pending_.size();
      if (!look(member->second, thread, {.time_ns = now_ns, .cpu_period_ns = ring.cpu_ns}))
        drop(ring.pid, now_ns);
      if (pending_.size() > samples_before) alarms_->mark_sampled(ring.pid);
    }
  }

  void tick(int64_t now_ns) {
    const double cpu_hz = alarms_ ? 0 : rates_.cpu_hz;
    const double tick_hz = std::max(cpu_hz, rates_.wall_hz);
    if (tick_hz == 0) {
      next_tick_ns_ = now_ns + kSecond;
      return;
    }
    // Uneven, so as not to fall into step with a program that is periodic itself.
    const auto period_ns = static_cast<int64_t>(kSecond / tick_hz * jitter_(random_));
    next_tick_ns_ = std::max(next_tick_ns_, now_ns - period_ns / 2) + period_ns;

    Tick tick{.time_ns = now_ns, .wall = is_due(wall_credit_, rates_.wall_hz, tick_hz)};
    if (is_due(cpu_credit_, cpu_hz, tick_hz)) {
      const int64_t longest_ns = kLongestGapNs + static_cast<int64_t>(kSecond / rates_.cpu_hz);
      tick.cpu_period_ns = std::min(now_ns - std::exchange(last_tick_ns_, now_ns), longest_ns);
    }
    std::vector<pid_t> gone;
    for (auto& [pid, member] : roster_.members()) {
      for (auto& [id, thread] : member.threads) {
        if (!look(member, thread, tick)) gone.push_back(pid);
      }
    }
    if (tick.wall) builder_.count_wall_tick();
    for (const pid_t pid : gone) drop(pid, now_ns);
  }

  void drop(pid_t pid, int64_t now_ns) {
    const bool replaced = roster_.members().contains(pid) && !roster_.members().at(pid).threaded &&
                          roster_.members().at(pid).memory.error_number() == EFAULT;
    if (pid == process_.pid() && replaced) interruption_ = "the process replaced its program";
    roster_.drop(pid, now_ns);
  }

  // False if its memory is gone.
  bool look(Roster::Member& member, Watched& thread, Tick tick) {
    StackReader& reader = *member.reader;
    if (thread.was_idle && !tick.wall && roster_.members().size() >= kLargePool) {
      if (random_() % kIdleStride != 0) return true;
      tick.cpu_period_ns *= kIdleStride;
    }
    if (!thread.was_running) {
      const auto active = reader.is_active(member.memory, thread.interpreter);
      if (!active) return false;
      thread.was_idle = !*active;
      if (thread.was_idle) {
        if (tick.wall && !std::exchange(thread.shown_idle, true))
          builder_.observe_wall(thread.key, tick.time_ns, {&idle_, 1}, ThreadState::waiting);
        return true;
      }
    }
    const bool running = thread.is_running();
    const int64_t claimed_ns = claim_cpu(thread, running, tick);
    if (claimed_ns == 0 && !tick.wall) return true;

    const Stack& stack = reader.read(member.memory, thread.interpreter, tick.time_ns);
    if (stack.state == State::unreadable) {
      if (!reader.is_active(member.memory, thread.interpreter).has_value()) return false;
      builder_.add_loss("the stack changed while it was read", tick.time_ns, tick.time_ns, 1);
      return true;
    }
    if (stack.state == State::idle) thread.was_running = false;
    std::vector<RecordingBuilder::FrameKey> frames = frames_of(stack, running);
    profile::Labels labels;
    if (!stack.endpoint.method.empty())
      labels = {{profile::kMethodLabel, stack.endpoint.method}, {profile::kPathLabel, stack.endpoint.path}};
    if (tick.wall) {
      thread.shown_idle = false;
      builder_.observe_wall(thread.key, tick.time_ns, frames,
                            running ? ThreadState::running : ThreadState::waiting, labels);
    }
    // Where cores are short, an idle worker that is runnable has been woken and waits for one.
    if (claimed_ns > 0 && !(stack.state == State::idle && weights_.is_contended()))
      pending_.push_back({thread.key, tick.time_ns, claimed_ns, std::move(frames), std::move(labels)});
    return true;
  }

  int64_t claim_cpu(Watched& thread, bool running, const Tick& tick) const {
    if (tick.cpu_period_ns == 0) return 0;
    const uint64_t ticks = thread.cpu_ticks - std::exchange(thread.sampled_ticks, thread.cpu_ticks);
    if (!running) return 0;
    if (alarms_) return tick.cpu_period_ns;
    thread.runnable_ns += tick.cpu_period_ns;
    return weights_.is_contended() ? target::ticks_to_ns(ticks) : tick.cpu_period_ns;
  }

  std::vector<RecordingBuilder::FrameKey> frames_of(const Stack& stack, bool running) {
    if (stack.state == State::idle && !running) return {idle_};
    if (stack.calls.empty()) return {between_scripts_};
    std::vector<RecordingBuilder::FrameKey> frames;
    frames.reserve(stack.calls.size() + 1);
    if (stack.state == State::too_deep) frames.push_back(builder_.marker_frame(profile::kTruncatedName));
    for (const Call& call : stack.calls) {
      const auto [entry, is_new] =
          call.function->frame_keys.try_emplace(call.line * 2 + (frames.empty() ? 1 : 0));
      if (is_new) entry->second = builder_.intern_frame(call.function->frame_at(call.line, frames.empty()));
      frames.push_back(entry->second);
    }
    if (stack.state == State::changing) frames.push_back(builder_.marker_frame(kChangingName));
    return frames;
  }

  void settle(int64_t now_ns) {
    settled_ns_ = now_ns;
    const Roster::Usage usage = roster_.take_usage();
    int64_t claimed_ns = 0;
    for (const CpuSample& sample : pending_) claimed_ns += sample.claimed_ns;
    const double scale =
        alarms_ ? 1 : weights_.settle(usage.cpu_ns, usage.runnable_ns, claimed_ns, pending_.size());
    for (const CpuSample& sample : pending_) {
      const auto weight = static_cast<int64_t>(static_cast<double>(sample.claimed_ns) * scale);
      builder_.add_sample(profile::Event::cpu, sample.thread, sample.time_ns, std::max<int64_t>(weight, 1),
                          sample.frames, sample.labels);
    }
    pending_.clear();
  }

  const target::Process& process_;
  RecordingBuilder& builder_;
  Roster roster_;
  profile::Rates rates_;
  RecordingBuilder::FrameKey idle_ = builder_.marker_frame(kIdleName);
  RecordingBuilder::FrameKey between_scripts_ = builder_.marker_frame(kBetweenScriptsName);
  std::minstd_rand random_{std::random_device()()};
  std::uniform_real_distribution<double> jitter_{0.75, 1.25};

  int64_t last_tick_ns_ = unix_ns();
  int64_t next_tick_ns_ = last_tick_ns_;
  int64_t settled_ns_ = last_tick_ns_;
  double cpu_credit_ = 0;
  double wall_credit_ = 1;
  std::vector<CpuSample> pending_;
  CpuWeights weights_;
  std::unique_ptr<CpuAlarms> alarms_;  // with them, ticks are for wall time alone
  std::string interruption_;
};

}  // namespace

Result<std::unique_ptr<profile::Source>> start_sampler(const target::Process& process, const Runtime& runtime,
                                                       profile::Rates rates, RecordingBuilder& builder) {
  HP_CHECK(check_readable(process, runtime));
  auto sampler = std::make_unique<Sampler>(process, runtime, rates, builder);
  if (sampler->sees_nothing() && process.alive())
    return fail("found no thread that runs PHP in process {} ({})", process.pid(), runtime.name());
  return sampler;
}

}  // namespace hotprobe::php
