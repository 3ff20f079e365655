#include "capture/capture.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "capture/engines.h"
#include "capture/launch.h"
#include "profile/lock_samples.h"
#include "profile/own_code.h"
#include "target/children.h"
#include "target/journal.h"
#include "target/orphans.h"
#include "target/threads.h"

namespace hotprobe::capture {
namespace {

using profile::Event;
using runtime::Options;
using runtime::Subject;

constexpr int64_t kAccountNs = 40 * kMillisecond;
constexpr std::string_view kRuntimeEvents = "the runtime's events";
constexpr std::string_view kGrowthStacks = "the stacks under which memory grows";

std::vector<Event> events_of(profile::Rates rates) {
  std::vector<Event> events;
  if (rates.cpu_hz > 0) events.push_back(Event::cpu);
  if (rates.wall_hz > 0) events.push_back(Event::wall);
  return events;
}

std::string_view name_samples(profile::Rates rates) {
  return rates.cpu_hz == 0 ? "wall samples" : rates.wall_hz == 0 ? "cpu samples" : "wall and cpu samples";
}

std::string describe(profile::Rates rates) {
  const std::string cpu = rates.cpu_hz > 0 ? fmt::format("cpu {:.3g} Hz", rates.cpu_hz) : "";
  const std::string wall = rates.wall_hz > 0 ? fmt::format("wall {:.2g} Hz", rates.wall_hz) : "";
  return cpu + (cpu.empty() || wall.empty() ? "" : ", ") + wall;
}

}  // namespace

Capture::Capture(const Subject& subject, const Options& options)
    : subject_(subject),
      options_(options),
      cgroup_(subject.process),
      mark_owners_(subject.instance->owner_marker(subject)),
      builder_(unix_ns(), "", events_of(options.rates), subject.describe()) {
  if (subject.driver->follows_commands && target::parent_of(subject.process) == getpid())
    orphans_.emplace(runtime::Drivers(&subject.driver, 1));
}

Result<std::unique_ptr<Capture>> Capture::start(const Subject& subject, const Options& options) {
  target::Journal::remove_leftovers(subject.process);
  HP_CHECK(subject.instance->check_not_suspended(subject));
  std::unique_ptr<Capture> capture(new Capture(subject, options));
  const runtime::EventProvider* provider = subject.instance->events();
  runtime::Events events = options.events;
  // A runtime with no events of its own has those requests that its engine sees.
  events.requests = events.requests && provider != nullptr;
  if (events.any()) {
    if (provider == nullptr && !options.takes_what_works)
      return fail_usage("{} has only the events cpu and wall", subject.driver->name);
    if (provider != nullptr)
      HP_CHECK(capture->or_note(capture->open_events(*provider, options), kRuntimeEvents));
    capture->builder_.chunk().start_ns = unix_ns();
  }
  HP_CHECK(capture->start_source());
  if (!capture->feeds_.empty()) HP_CHECK(capture->or_note(capture->start_newest_feed(), kRuntimeEvents));
  if (options.events.memory) HP_CHECK(capture->or_note(capture->add_growth(), kGrowthStacks));
  capture->start_accounting();
  return capture;
}

Result<std::unique_ptr<Capture>> Capture::start_suspended(Subject& subject,
                                                          const runtime::SuspendedRuntime& suspended,
                                                          const Options& options, bool may_be_starting) {
  std::unique_ptr<Capture> capture(new Capture(subject, options));
  profile::RecordingBuilder& builder = capture->builder_;
  const int64_t start_ns = builder.chunk().start_ns;
  if (options.events.any()) {
    HP_CHECK(capture->open_events(suspended, options));
    HP_CHECK(capture->feeds_.front()->start());
  }
  HP_CHECK(suspended.resume());
  if (options.samples() || may_be_starting) await_readiness(subject);
  if (options.samples()) {
    Result<> started = subject.instance->check_not_suspended(subject);
    if (started) started = capture->start_source();
    if (started) {
      builder.add_note(
          fmt::format("{} begin {} after the start, because a runtime must have started before it can be "
                      "attached to",
                      name_samples(options.rates), format_duration(unix_ns() - start_ns)));
    } else if (!capture->feeds_.empty()) {
      capture->options_.rates = {};
      builder.chunk().engine = capture->feeds_.front()->name();
      builder.add_note(
          fmt::format("there are no {}: {}", name_samples(options.rates), started.error().message));
    } else {
      return Failure(started.error());
    }
    builder.chunk().start_ns = start_ns;
  }
  if (!capture->feeds_.empty() && may_be_starting) capture->feeds_.front()->list_code_late();
  if (options.events.memory) std::ignore = capture->add_events({.memory = true});
  capture->start_accounting();
  return capture;
}

Result<> Capture::open_events(const runtime::EventProvider& provider, const Options& options) {
  HP_TRY(auto feed, provider.open_events({subject_, cgroup_, options, builder_}));
  if (!source_) builder_.chunk().engine = feed->name();
  feeds_.push_back(std::move(feed));
  return {};
}

Result<> Capture::start_newest_feed() {
  Result<> started = feeds_.back()->start();
  if (started) started = feeds_.back()->list_code();
  if (!started) feeds_.pop_back();
  return started;
}

Result<> Capture::add_growth() {
  const runtime::MemoryReader* reader = subject_.instance->memory();
  if (reader == nullptr) return fail("{} does not tell them", subject_.driver->name);
  HP_TRY(auto feed, reader->open_growth({subject_, cgroup_, options_, builder_}));
  if (feed) feeds_.push_back(std::move(feed));
  return {};
}

Result<> Capture::or_note(const Result<>& outcome, std::string_view missing) {
  if (outcome || !options_.takes_what_works) return outcome;
  const Error& error = outcome.error();
  builder_.add_note(fmt::format("{} are missing: {}{}", missing, error.message,
                                error.fix.empty() ? "" : ". Fix: " + error.fix));
  return {};
}

Result<> Capture::add_events(runtime::Events events) {
  if (events.memory) HP_CHECK(or_note(add_growth(), kGrowthStacks));
  const runtime::EventProvider* provider = subject_.instance->events();
  if (!events.any() || provider == nullptr) return {};
  Options options = options_;
  options.events = events;
  Result<> added = open_events(*provider, options);
  if (added) added = start_newest_feed();
  return or_note(added, "some of the runtime's events");
}

void Capture::split_memory(bool splits) {
  if (vitals_) vitals_->set_splitting(splits);
}

Result<> Capture::sample_growth(bool samples) {
  if (options_.events.memory || samples == (passing_growth_ != nullptr)) return {};
  if (samples) {
    const size_t before = feeds_.size();
    HP_CHECK(add_growth());
    if (feeds_.size() > before) passing_growth_ = feeds_.back().get();
    return {};
  }
  const auto feed = std::ranges::find(feeds_, std::exchange(passing_growth_, nullptr),
                                      &std::unique_ptr<runtime::EventSource>::get);
  (*feed)->request_stop();
  (*feed)->finish(unix_ns());
  feeds_.erase(feed);
  costs_elsewhere_ns_.clear();
  return {};
}

void Capture::set_rates(profile::Rates rates) {
  if (!source_) return;
  // An engine that lacks an event does not get it later.
  const auto has = [&](Event event) { return std::ranges::count(builder_.chunk().events, event) > 0; };
  options_.rates = {has(Event::cpu) ? rates.cpu_hz : 0, has(Event::wall) ? rates.wall_hz : 0};
  budget_.emplace(options_.rates, options_.max_overhead, cgroup_.cpu_limit(), unix_ns());
  change_rates({options_.rates});
}

Result<> Capture::start_source() {
  if (!options_.samples()) return {};
  // An engine says only which of its own events it has.
  std::vector<Event> others = builder_.chunk().events;
  std::erase_if(others,
                [&](Event event) { return std::ranges::count(events_of(options_.rates), event) > 0; });
  builder_.chunk().events = events_of(options_.rates);
  auto source = start_engine({subject_, cgroup_, options_, builder_});
  std::vector<Event>& events = builder_.chunk().events;
  profile::Rates rates = options_.rates;
  if (std::ranges::count(events, Event::wall) == 0) rates.wall_hz = 0;
  events.insert(events.end(), others.begin(), others.end());
  HP_TRY(source_, std::move(source));
  budget_.emplace(rates, options_.max_overhead, cgroup_.cpu_limit(), unix_ns());
  return {};
}

void Capture::start_accounting() {
  engine_ = builder_.chunk().engine;
  // What the start has to say, such as why this engine is used, holds for every chunk.
  start_notes_ = builder_.chunk().notes;
  process_cpu_ns_ = subject_.process.cpu_time_ns();
  throttling_ = cgroup_.throttling();
  if (options_.vitals != runtime::Vitals::none) vitals_.emplace(subject_, cgroup_, builder_);
  split_memory(options_.vitals == runtime::Vitals::split);
  if (options_.rates.wall_hz > 0)
    idle_cores_.emplace(subject_.process.pid(), (vitals_ || !options_.rates.are_low() ? 2 : 10) * kSecond);
}

uint64_t Capture::samples_so_far() const {
  uint64_t samples = builder_.samples_so_far();
  for (const auto& feed : feeds_) samples += feed->waiting();
  return samples;
}

int64_t Capture::feed_delay_ns() const {
  int64_t delay_ns = options_.longest_wait_ns;
  for (const auto& feed : feeds_) delay_ns = std::min(delay_ns, feed->delay_ns());
  return delay_ns;
}

bool Capture::run_until(Deadline deadline, const std::function<bool()>& cancelled) {
  while (!interruption_ && !deadline.passed() && !cancelled()) {
    const int64_t wait_ns =
        std::clamp<int64_t>(next_poll_ns_ - monotonic_ns(), 0, deadline.remaining_ns() + 1);
    std::array<pollfd, 2> fds{{{has_exited_ ? -1 : subject_.process.exit_fd(), POLLIN, 0},
                               {source_ ? source_->wake_fd() : -1, POLLIN, 0}}};
    const timespec timeout{wait_ns / kSecond, wait_ns % kSecond};
    if (ppoll(fds.data(), fds.size(), &timeout, nullptr) >= 0) poll(fds[0].revents != 0);
  }
  return !interruption_;
}

void Capture::poll(bool woken) {
  if (vitals_ && woken) vitals_->tend(true);  // first, since its parent is about to reap it
  const int64_t delay_ns = source_ ? source_->poll() : options_.longest_wait_ns;
  profile::Interruption interruption = source_ ? source_->interruption() : profile::Interruption();
  next_poll_ns_ = monotonic_ns() + std::min(delay_ns, options_.longest_wait_ns);
  // A source that samples at each poll would spend more system calls on what follows than on its samples.
  const bool is_due = woken || interruption || next_account_.passed() || feed_delay_ns() == 0;
  if (is_due) {
    next_account_ = Deadline::after(kAccountNs);
    account(unix_ns());
    for (size_t at = 0; at < feeds_.size(); ++at) feeds_[at]->poll(std::exchange(costs_elsewhere_ns_[at], 0));
  }
  if (!feeds_.empty()) next_poll_ns_ = std::min(next_poll_ns_, monotonic_ns() + feed_delay_ns());
  if (!is_due) return;
  for (const auto& feed : feeds_) {
    if (!interruption) interruption = feed->interruption();
  }
  if (woken || interruption || subject_.process.exit_fd() < 0) has_exited_ = !subject_.process.alive();
  if (vitals_) vitals_->tend(has_exited_);
  if (idle_cores_) idle_cores_->tend(builder_.chunk());
  target::list_orphans();  // somebody may be waiting for one to vanish
  interruption_ =
      !has_exited_ || (orphans_ && orphans_->goes_on()) ? interruption : profile::Interruption::exited();
  if (builder_.is_overfull()) interruption_ = profile::Interruption::overfull();
}

void Capture::account(int64_t now_ns) {
  profile::Usage& usage = builder_.chunk().usage;
  // Often, because an exit takes the figure with it.
  if (const auto cpu_ns = subject_.process.cpu_time_ns()) {
    usage.process_cpu_ns += *cpu_ns - std::exchange(process_cpu_ns_, cpu_ns).value_or(*cpu_ns);
  }
  int64_t events_ns = 0;
  costs_elsewhere_ns_.resize(feeds_.size());
  for (size_t at = 0; at < feeds_.size(); ++at) {
    const int64_t own_ns = feeds_[at]->account();
    events_ns += own_ns;
    costs_elsewhere_ns_[at] -= own_ns;
  }
  for (int64_t& elsewhere_ns : costs_elsewhere_ns_) elsewhere_ns += events_ns;
  const auto cost = source_ ? source_->take_cost() : std::nullopt;
  if (!cost) return;
  usage.cost_ns = usage.cost_ns.value_or(0) + cost->total_ns();

  for (int64_t& elsewhere_ns : costs_elsewhere_ns_)
    elsewhere_ns += cost->cpu_sampling_ns + cost->wall_sampling_ns;
  if (const auto change = budget_->spend(*cost, now_ns, events_ns)) change_rates(*change);
}

void Capture::change_rates(const Budget::Change& change) {
  const profile::Rates rates = change.rates;
  source_->set_rates(rates);
  is_lowered_ =
      rates.cpu_hz < options_.rates.cpu_hz || (rates.wall_hz > 0 && rates.wall_hz < options_.rates.wall_hz);
  if (!change.lowered) return;
  const profile::Rates before = lowest_rates_.value_or(rates);
  lowest_rates_ = {std::min(before.cpu_hz, rates.cpu_hz), std::min(before.wall_hz, rates.wall_hz)};
  // The words stay the same, so that the reader gets them once.
  if (lowering_note_.empty()) {
    lowering_note_ = fmt::format(
        "sampling cost {:.2g}% of the target's CPU, above the budget of {:g}%, so the rate was lowered; the "
        "weights allow for that",
        change.measured_share * 100, options_.max_overhead * 100);
  }
  builder_.add_note(lowering_note_);
}

// A runtime's events give only a thread's number.
void Capture::name_threads() {
  if (feeds_.empty()) return;
  for (const uint32_t id : target::list_task_ids(subject_.process)) {
    const auto task = target::read_task(subject_.process, id);
    profile::Thread* thread = task ? builder_.find_thread(builder_.thread_with_ns_id(task->ns_id)) : nullptr;
    if (thread == nullptr || !thread->name.empty()) continue;
    thread->os_id = id;
    thread->name = valid_utf8(task->stat.name);
  }
}

profile::Recording Capture::cut() {
  for (const auto& feed : feeds_) feed->flush();
  name_threads();
  profile::Recording chunk = cut_at(unix_ns());
  for (const auto& [text, kind] : start_notes_) builder_.add_note(text, kind);
  if (is_lowered_) builder_.add_note(lowering_note_);
  return chunk;
}

profile::Recording Capture::cut_at(int64_t time_ns) {
  profile::Usage& usage = builder_.chunk().usage;
  usage.cpu_limit = cgroup_.cpu_limit();
  usage.has_quota = cgroup_.quota_cores().has_value();
  total_process_cpu_ns_ += usage.process_cpu_ns;
  total_cost_ns_ += usage.cost_ns.value_or(0);
  for (const profile::Sample& sample : builder_.chunk().samples) {
    if (sample.event == Event::cpu) total_sampled_cpu_ns_ += sample.weight;
  }
  if (!stopped_) read_throttling();
  profile::Recording chunk = builder_.cut(time_ns);
  profile::label_lock_samples(chunk);
  if (mark_owners_) mark_owners_(chunk);
  profile::claim_own_code(chunk.frames, options_.own);
  return chunk;
}

void Capture::read_throttling() {
  const target::Throttling now = cgroup_.throttling();
  if (now.periods < throttling_.periods) return;  // the group is gone
  const target::Throttling before = std::exchange(throttling_, now);
  profile::Usage& usage = builder_.chunk().usage;
  usage.quota_periods = now.periods - before.periods;
  usage.throttled_periods = now.throttled_periods - before.throttled_periods;
  usage.throttled_ns = now.throttled_ns - before.throttled_ns;
  total_throttled_ns_ += usage.throttled_ns;
}

profile::Recording Capture::stop() {
  const int64_t end_ns = unix_ns();
  account(end_ns);
  read_throttling();
  stopped_ = true;
  for (const auto& feed : feeds_) feed->request_stop();
  builder_.chunk().cleanup = source_ ? source_->stop(end_ns) : profile::Cleanup::untouched;
  for (const auto& feed : feeds_) {
    if (!feed->finish(end_ns) && subject_.process.alive())
      builder_.chunk().cleanup = profile::Cleanup::unconfirmed;
    if (!interruption_) interruption_ = feed->interruption();
  }
  name_threads();
  if (vitals_) {
    // Its sockets close before its memory is freed, which can take a while.
    if (interruption_.reason == profile::EndReason::target_gone)
      wait_readable(subject_.process.exit_fd(), Deadline::after(2 * kSecond));
    vitals_->tend(!subject_.process.alive());
  }
  // A source can end a moment before the process is gone.
  if (interruption_)
    builder_.chunk().set_interruption(subject_.process.alive() ? interruption_
                                                               : profile::Interruption::exited());

  profile::Recording last = cut_at(end_ns);
  if (lowest_rates_) last.notes.emplace_back("the rate fell as far as " + describe(*lowest_rates_));
  // What an engine does inside the process is a part of its CPU time, and is not sampled.
  const int64_t missing_ns = total_process_cpu_ns_ - total_sampled_cpu_ns_ - total_cost_ns_;
  if (options_.rates.cpu_hz > 0 && missing_ns > 300 * kMillisecond &&
      missing_ns > total_process_cpu_ns_ / 5) {
    const char* cause =
        total_throttled_ns_ > total_process_cpu_ns_
            ? "its CPU quota held it back for longer than it ran, and holds a sampler in it back too"
            : "threads that live only briefly are under-sampled";
    last.notes.emplace_back(fmt::format("the cpu samples add up to {} of the {} that the process used; {}",
                                        format_duration(total_sampled_cpu_ns_),
                                        format_duration(total_process_cpu_ns_), cause));
  }
  constexpr auto kDoubt = profile::NoteKind::unconfirmed_cleanup;
  if (last.cleanup == profile::Cleanup::unconfirmed &&
      std::ranges::count(last.notes, kDoubt, &profile::Note::kind) == 0)
    last.notes.push_back({target::no_answer_from(subject_.process).error().message, kDoubt});
  // It matters most, so it is shown last.
  std::ranges::stable_partition(last.notes, [](const profile::Note& note) { return note.kind != kDoubt; });
  return last;
}

}  // namespace hotprobe::capture
