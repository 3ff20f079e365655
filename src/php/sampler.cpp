#include "php/sampler.h"

#include <algorithm>
#include <random>
#include <ranges>

#include "base/text.h"
#include "php/core_chooser.h"
#include "php/cpu_weights.h"
#include "php/look_schedule.h"
#include "php/memory_watch.h"
#include "php/pool_watch.h"
#include "php/query_finder.h"
#include "php/request_counter.h"
#include "php/request_tracker.h"
#include "php/scheduler_files.h"
#include "profile/idle.h"
#include "target/file_locks.h"

namespace hotprobe::php {
namespace {

using profile::RecordingBuilder;
using profile::ThreadState;
using State = Stack::State;

constexpr int64_t kSettleNs = 100 * kMillisecond;
constexpr int64_t kLongestLookNs = 100 * kMicrosecond;
// In a large pool a worker that lay still is looked at one time in four, chosen by chance, and what is then
// found counts four times. That costs precision, but favours no part of a request.
constexpr size_t kLargePool = 32;
constexpr int kIdleStride = 4;
constexpr size_t kFramesOfHolder = 6;
// A lock can change hands while a waiter sleeps on. Listing locks holds up all who take one.
constexpr int64_t kHolderHoldsNs = 100 * kMillisecond;
constexpr int64_t kBetweenHoldersNs = 20 * kMillisecond;
constexpr std::string_view kNoCountsNote =
    "this kernel has no /proc/PID/schedstat, so a thread that waits for a core counts as running";

int64_t wall_period_of(profile::Rates rates) {
  return rates.wall_hz > 0 ? static_cast<int64_t>(kSecond / rates.wall_hz) : 0;
}

class Sampler final : public profile::Source {
 public:
  Sampler(const target::Process& process, const Runtime& runtime, Reach reach, bool is_master,
          const runtime::Options& options, RecordingBuilder& builder)
      : process_(process),
        reach_(reach),
        is_thorough_((options.is_thorough || !options.rates.are_low()) && !options.whole_paths),
        wall_period_ns_(wall_period_of(options.rates)),
        builder_(builder),
        processes_(process, runtime, reach, builder),
        requests_(process, runtime.sapi == "fpm-fcgi", is_master),
        tracker_({options.whole_paths, is_thorough_, options.routes}, builder),
        pools_(process, runtime, builder),
        memory_(builder),
        schedule_(options.rates, process.start_unix_ns(), settled_ns_) {
    if (processes_.refresh(settled_ns_) && !processes_.members().at(process.pid()).reader)
      schedule_.note_birth(settled_ns_);
    // Now, so that FPM's requests count from the moment at which sampling is announced.
    for (auto& [pid, member] : processes_.members()) {
      for (auto& [id, thread] : member.threads.entries()) prepare(pid, member, thread, settled_ns_);
    }
  }

  bool sees_nothing() {
    return std::ranges::all_of(processes_.members(),
                               [](const auto& entry) { return entry.second.threads.entries().empty(); });
  }

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    if (now_ns >= schedule_.due_ns()) {
      core_chooser_.note_waking(schedule_.is_late(now_ns));
      this_thread_.note_waking();
      if (processes_.welcome(now_ns)) schedule_.note_birth(now_ns);
    }
    if (const auto look = schedule_.take(now_ns)) look_at_all(*look, now_ns);
    requests_.open(builder_.chunk());
    if (now_ns - settled_ns_ >= kSettleNs) {
      settle(now_ns);
      if (processes_.refresh(now_ns)) schedule_.note_birth(now_ns);
    }
    return schedule_.prepare_sleep(unix_ns());
  }

  int wake_fd() const override { return schedule_.wake_fd(); }
  profile::Interruption interruption() const override { return interruption_; }
  void set_rates(profile::Rates rates) override {
    schedule_.set_rates(rates);
    wall_period_ns_ = wall_period_of(rates);
  }
  std::optional<profile::Cost> take_cost() override { return std::nullopt; }

  profile::Cleanup stop(int64_t end_ns) override {
    for (auto& [pid, member] : processes_.members()) {
      for (auto& [id, thread] : member.threads.entries()) {
        thread.watch.update_cpu();
        thread.query_wait.follow(thread.watch, true, wall_period_ns_, end_ns, builder_);
      }
    }
    settle(end_ns);
    builder_.stop_observing(end_ns);
    tracker_.stop(end_ns, requests_.can_count());
    memory_.stop();
    return profile::Cleanup::untouched;
  }

 private:
  struct CpuSample {
    RecordingBuilder::ThreadKey thread;
    int64_t time_ns, claimed_ns;
    std::vector<profile::FrameRef> frames;
    std::shared_ptr<SampledRequest> request;
    profile::Labels details;
    uint64_t growth_bytes;
  };
  using Look = LookSchedule::Look;

  void look_at_all(Look look, int64_t now_ns) {
    std::vector<pid_t> gone;
    size_t threads = 0;
    int64_t lifetime_cpu_ns = 0;
    for (auto& [pid, member] : processes_.members()) {
      threads += member.threads.entries().size();
      for (auto& [id, thread] : member.threads.entries()) {
        if (!look_at(pid, member, thread, look, now_ns)) gone.push_back(pid);
        lifetime_cpu_ns += thread.watch.cpu_ns();
      }
    }
    schedule_.note_lifetime_cpu(lifetime_cpu_ns);
    if (look.wall) builder_.count_wall_tick();
    if (look.wall)
      holder_holds_ns_ = std::max(kHolderHoldsNs, kBetweenHoldersNs * std::exchange(lock_waiters_, 0));
    for (const pid_t pid : gone) drop(pid, now_ns);
    if (look.wall && threads > 1 && is_thorough_) pools_.look(processes_, now_ns);
    // On a crowded machine a move can take longer than a short script does.
    if (!look.may_be_last && core_chooser_.should_move(threads > 1, now_ns)) this_thread_.change_core();
  }

  void drop(pid_t pid, int64_t now_ns) {
    const bool replaced = processes_.members().contains(pid) && !processes_.members().at(pid).threaded &&
                          processes_.members().at(pid).memory.error_number() == EFAULT;
    if (pid == process_.pid() && replaced && reach_ == Reach::workers)
      interruption_ = profile::Interruption::replaced();
    processes_.drop(pid, now_ns);
  }

  void prepare(pid_t pid, ProcessSet::Member& member, Watched& thread, int64_t now_ns) {
    if (thread.is_prepared) return;
    const auto parent = processes_.parents().find(pid);
    thread.is_prepared = tracker_.prepare(pid, member, thread,
                                          parent != processes_.parents().end() ? parent->second : 0, now_ns);
  }

  // False if its process or its memory is gone.
  bool look_at(pid_t pid, ProcessSet::Member& member, Watched& thread, Look look, int64_t now_ns) {
    if (!thread.watch.has_moved() && !look.wall && processes_.members().size() >= kLargePool) {
      if (random_() % kIdleStride != 0) return true;
      look.cpu_period_ns *= kIdleStride;
    }
    prepare(pid, member, thread, now_ns);
    const int64_t began_ns = monotonic_ns();
    const auto state =
        thread.watch.look(this_thread_, look.wall ? CoreWatch::Ask::state : CoreWatch::Ask::whether_running);
    // One thread of several may end alone, which the next refresh sees.
    if (!state) return member.threaded.has_value();
    if (!thread.watch.tells_states_apart() && *state == ThreadState::running)
      builder_.add_note(std::string(kNoCountsNote));
    if (thread.watch.has_moved()) {
      thread.shown_state.reset();
      thread.moved_ns = now_ns;
      if (!thread.went_on_ns) thread.went_on_ns = now_ns;
    }
    thread.query_wait.follow(thread.watch, thread.watch.has_moved(), wall_period_ns_, now_ns, builder_);
    thread.last_stretch_ns = *state == ThreadState::running ? look.cpu_period_ns / 2 : 0;
    const bool on_our_core = thread.watch.was_pushed_off() && this_thread_.can_change_core();
    if (on_our_core) core_chooser_.note_pushing_off();
    const bool is_fair =
        *state == ThreadState::running && !(on_our_core && core_chooser_.leaves_out_own_core());
    const bool is_rough = *state == ThreadState::running || thread.watch.has_only_worked();
    const bool takes_cpu = look.cpu_period_ns > 0 && (look.may_be_last ? is_rough : is_fair);
    if (look.wall && thread.holder_seen_ns != 0 && now_ns - thread.holder_seen_ns >= holder_holds_ns_)
      thread.shown_state.reset();
    lock_waiters_ += look.wall && thread.holder_seen_ns != 0 ? 1 : 0;
    const bool takes_wall = look.wall && thread.shown_state != state;
    if (!takes_cpu && !takes_wall) return true;

    StackReader& reader = *member.reader;
    const Stack& stack = reader.read(member.memory, thread.interpreter, now_ns);
    if (stack.state == State::unreadable) {
      if (!reader.is_active(member.memory, thread.interpreter).has_value()) return false;
      builder_.add_loss("the stack changed while it was read", now_ns, now_ns, 1);
      return true;
    }
    const int64_t claimed_ns = takes_cpu ? claim(look.cpu_period_ns, stack, thread.watch, began_ns) : 0;
    // Before all else, since a query is soon over.
    std::string query = queries_.query_of(stack, member.memory, reader.layout());
    const wire::php::Ask ask = asker_of(stack).ask;
    // These wake for each piece of one answer, which would count as so many calls.
    const bool wakes_once = ask != wire::php::Ask::stream && ask != wire::php::Ask::curl_multi;
    // Memory is read by pid, which is this worker's only as long as it lives.
    if (!thread.watch.is_there()) return member.threaded.has_value();
    const bool is_idle = *state == ThreadState::waiting && awaits_request(stack);
    std::vector<profile::FrameRef> frames = is_idle ? std::vector{idle_} : frames_of(stack);
    tracker_.observe(stack, is_idle, pid, member, thread, now_ns);
    thread.has_served = thread.has_served || thread.request;
    if (thread.request) requests_.inspect(member.memory, thread.interpreter.globals);
    const uint64_t growth_bytes =
        is_thorough_ ? memory_.observe(stack, frames, claimed_ns > 0, pid, member, thread) : 0;
    // Last, since it may read another worker's stack in place of this one.
    profile::Labels details =
        is_idle || *state != ThreadState::waiting ? profile::Labels() : lock_details_of(stack, pid, thread);
    if (!is_idle && !query.empty()) details[profile::kQueryLabel] = std::move(query);
    if (takes_wall) {
      thread.shown_state = state;
      thread.holder_seen_ns = details.contains(profile::kHolderLabel) ? now_ns : 0;
      thread.shown_frames = is_idle ? std::vector<profile::FrameRef>() : frames;
      profile::Tags tags = tracker_.tags_of(thread.request.get(), details);
      builder_.observe_wall(thread.key, now_ns, frames, *state, tags);
      if (is_thorough_ && wakes_once && *state == ThreadState::waiting &&
          tags.labels.contains(profile::kQueryLabel))
        thread.query_wait.begin(std::move(tags), thread.watch, thread.moved_ns, now_ns);
    }
    if (claimed_ns > 0)
      pending_.push_back({thread.key, now_ns, claimed_ns, std::move(frames), thread.request,
                          std::move(details), growth_bytes});
    return true;
  }

  // The stack is read a moment after the thread was seen to run, and by then it may sleep in a built-in or
  // between two requests. Unless we were held up, it is as likely to have gone to sleep after that read.
  static int64_t claim(int64_t period_ns, const Stack& stack, CoreWatch& watch, int64_t began_ns) {
    const bool can_sleep = stack.calls.empty() || stack.calls.back().function->is_internal();
    if (!can_sleep || !watch.has_slept()) return period_ns;
    return monotonic_ns() - began_ns < kLongestLookNs ? period_ns / 2 : 0;
  }

  profile::Labels lock_details_of(const Stack& stack, pid_t pid, const Watched& thread) {
    const std::string_view lock = wire::php::name_of_lock(asker_of(stack).ask);
    if (lock.empty()) return {};
    const auto pids = std::views::keys(processes_.members());
    const profile::Thread* known = builder_.find_thread(thread.key);
    const auto holder = target::find_lock_holder(pid, known != nullptr ? known->os_id : pid,
                                                 std::vector(pids.begin(), pids.end()));
    if (!holder) return {};
    return {{profile::kQueryLabel, std::string(lock)}, {profile::kHolderLabel, describe_holder(*holder)}};
  }

  // Leaf first, and last the worker and its request.
  std::string describe_holder(pid_t pid) {
    const auto found = processes_.members().find(pid);
    if (found == processes_.members().end() || found->second.threads.entries().size() != 1)
      return "another process";
    ProcessSet::Member& member = found->second;
    Watched& thread = member.threads.entries().begin()->second;
    const Stack& stack = member.reader->read(member.memory, thread.interpreter, unix_ns());
    if (stack.state == State::unreadable) return fmt::format("pid {}", pid);
    tracker_.observe(stack, false, pid, member, thread, unix_ns());
    std::string text;
    size_t shown = 0;
    const std::vector<profile::FrameRef> frames = frames_of(stack);
    for (const profile::FrameRef& frame : std::views::reverse(frames)) {
      if (shown > 0 && frame->owner == profile::Owner::library) continue;
      if (++shown > kFramesOfHolder) break;
      text += frame->name() +
              (frame->line != 0 ? fmt::format(" ({}:{}) < ", base_name(frame->file), frame->line) : " < ");
    }
    if (thread.request)
      text +=
          fmt::format("{} {} in ", thread.request->asked.method, thread.request->labels[profile::kPathLabel]);
    return text + fmt::format("pid {}", pid);
  }

  std::vector<profile::FrameRef> frames_of(const Stack& stack) {
    if (stack.calls.empty()) return {between_scripts_};
    std::vector<profile::FrameRef> frames;
    frames.reserve(stack.calls.size() + 1);
    if (stack.state == State::too_deep) frames.push_back(builder_.marker_frame(profile::kTruncatedName));
    for (const Call& call : stack.calls) {
      const auto [entry, is_new] =
          call.function->frames.try_emplace(call.line * 2 + (frames.empty() ? 1 : 0));
      if (is_new) entry->second = builder_.intern_frame(call.function->frame_at(call.line, frames.empty()));
      frames.push_back(entry->second);
    }
    if (stack.state == State::changing) frames.push_back(builder_.marker_frame(kChangingName));
    return frames;
  }

  void settle(int64_t now_ns) {
    requests_.count(builder_.chunk(), now_ns);
    const auto [cpu_ns, waited_ns] = processes_.take_usage();
    core_chooser_.note_usage(cpu_ns, waited_ns);
    schedule_.note_usage(cpu_ns, now_ns - std::exchange(settled_ns_, now_ns));
    int64_t claimed_ns = 0;
    for (const CpuSample& sample : pending_) claimed_ns += sample.claimed_ns;
    const double scale = weights_.settle(cpu_ns, claimed_ns, pending_.size());
    for (const CpuSample& sample : pending_) {
      const auto weight = static_cast<int64_t>(static_cast<double>(sample.claimed_ns) * scale);
      const profile::Tags tags = tracker_.tags_of(sample.request.get(), sample.details);
      builder_.add_sample(profile::Event::cpu, sample.thread, sample.time_ns, std::max<int64_t>(weight, 1),
                          sample.frames, tags);
      if (sample.growth_bytes > 0)
        memory_.add_growth(sample.thread, sample.time_ns, sample.growth_bytes, sample.frames, tags);
    }
    pending_.clear();
    tracker_.settle(now_ns, requests_.can_count());
    if (is_thorough_) memory_.settle(processes_, now_ns);
  }

  const target::Process& process_;
  Reach reach_;
  bool is_thorough_;  // it is no agent's and no trace's, which have no use for more than stacks
  int64_t wall_period_ns_;
  RecordingBuilder& builder_;
  ProcessSet processes_;
  RequestCounter requests_;
  RequestTracker tracker_;
  PoolWatch pools_;
  MemoryWatch memory_;
  QueryFinder queries_;
  int64_t settled_ns_ = unix_ns();
  LookSchedule schedule_;
  ThisThread this_thread_;
  CoreChooser core_chooser_;
  profile::FrameRef idle_ = builder_.marker_frame(profile::kIdleName);
  profile::FrameRef between_scripts_ = builder_.marker_frame(kBetweenScriptsName);
  std::minstd_rand random_{std::random_device()()};

  int64_t lock_waiters_ = 0;  // in this wall look
  int64_t holder_holds_ns_ = kHolderHoldsNs;

  std::vector<CpuSample> pending_;
  CpuWeights weights_;
  profile::Interruption interruption_;
};

}  // namespace

Result<std::unique_ptr<profile::Source>> start_sampler(const target::Process& process, const Runtime& runtime,
                                                       Reach reach, const runtime::Options& options,
                                                       RecordingBuilder& builder) {
  // It is a wrapper, or has exited and left its forks. That can happen at any moment, so ask after a failure.
  const auto only_leads = [&] { return reach == Reach::descendants && !open_worker(process.pid()); };
  HP_CHECK(layout_of(runtime.build));
  if (const auto readable = check_readable(process, runtime); !readable && !only_leads())
    return Failure(readable.error());
  const bool is_master = runtime.forks_workers() && !master_of(process, runtime);
  auto sampler = std::make_unique<Sampler>(process, runtime, reach, is_master, options, builder);
  if (!is_master && !runtime.leads_programs && sampler->sees_nothing() && process.alive() && !only_leads())
    return fail("found no thread that runs PHP in process {} ({})", process.pid(), runtime.name());
  return sampler;
}

}  // namespace hotprobe::php
