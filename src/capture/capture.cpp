#include "capture/capture.h"

#include <poll.h>

#include <algorithm>

#include "target/journal.h"

namespace hotprobe::capture {
namespace {

using profile::Event;

constexpr int64_t kAccountNs = 40 * kMillisecond;

std::vector<Event> events_of(profile::Rates rates) {
  std::vector<Event> events;
  if (rates.cpu_hz > 0) events.push_back(Event::cpu);
  if (rates.wall_hz > 0) events.push_back(Event::wall);
  return events;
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
      builder_(unix_ns(), "", events_of(options.rates), subject.describe()) {}

Result<std::unique_ptr<Capture>> Capture::start(const Subject& subject, const Options& options) {
  target::Journal::remove_leftovers(subject.process);
  std::unique_ptr<Capture> capture(new Capture(subject, options));
  HP_TRY(capture->source_,
         start_engine(subject, capture->cgroup_, options.engine, options.rates, capture->builder_));
  capture->engine_ = capture->builder_.chunk().engine;
  profile::Rates rates = options.rates;
  if (std::ranges::count(capture->builder_.chunk().events, Event::wall) == 0) rates.wall_hz = 0;
  capture->budget_.emplace(rates, options.max_overhead, capture->cgroup_.cpu_limit(), unix_ns());
  capture->process_cpu_ns_ = subject.process.cpu_time_ns();
  capture->throttling_ = capture->cgroup_.throttling();
  return capture;
}

bool Capture::run_until(Deadline deadline, const std::function<bool()>& cancelled) {
  while (interruption_.empty() && !deadline.passed() && !cancelled()) {
    const int64_t wait_ns =
        std::clamp<int64_t>(next_poll_ns_ - monotonic_ns(), 0, deadline.remaining_ns() + 1);
    pollfd exit{subject_.process.exit_fd(), POLLIN, 0};
    const timespec timeout{0, wait_ns};
    if (const int ready = ppoll(&exit, 1, &timeout, nullptr); ready >= 0) poll(ready > 0);
  }
  return interruption_.empty();
}

void Capture::poll(bool woken) {
  const int64_t delay_ns = source_->poll();
  next_poll_ns_ = monotonic_ns() + std::min(delay_ns, options_.longest_wait_ns);
  // A source that samples at each poll would spend more system calls on what follows than on its samples.
  if (!woken && source_->interruption().empty() && !next_account_.passed()) return;
  next_account_ = Deadline::after(kAccountNs);
  account(unix_ns());
  interruption_ = subject_.process.alive() ? source_->interruption() : "the process exited";
  if (builder_.is_overfull())
    interruption_ = "the process gave more names, threads or samples than a recording holds";
}

void Capture::account(int64_t now_ns) {
  profile::Usage& usage = builder_.chunk().usage;
  // Often, because an exit takes the figure with it.
  if (const auto cpu_ns = subject_.process.cpu_time_ns()) {
    usage.process_cpu_ns += *cpu_ns - std::exchange(process_cpu_ns_, cpu_ns).value_or(*cpu_ns);
  }
  const auto cost = source_->take_cost();
  if (!cost) return;
  usage.cost_ns = usage.cost_ns.value_or(0) + cost->total_ns();
  usage.longest_pause_ns = std::max(usage.longest_pause_ns, cost->longest_pause_ns);

  const auto change = budget_->spend(*cost, now_ns);
  if (!change) return;
  source_->set_rates(change->rates);
  if (change->lowered) {
    builder_.add_note(
        fmt::format("sampling cost {:.2g}% of the target's CPU, above the budget of {:g}%, so the rate "
                    "was lowered to {}; the weights allow for that",
                    change->measured_share * 100, options_.max_overhead * 100, describe(change->rates)));
  }
}

profile::Recording Capture::cut() {
  return cut_at(unix_ns());
}

profile::Recording Capture::cut_at(int64_t time_ns) {
  profile::Usage& usage = builder_.chunk().usage;
  usage.cpu_limit = cgroup_.cpu_limit();
  usage.has_quota = cgroup_.quota_cores().has_value();
  total_process_cpu_ns_ += usage.process_cpu_ns;
  for (const profile::Sample& sample : builder_.chunk().samples) {
    if (sample.event == Event::cpu) total_sampled_cpu_ns_ += sample.weight;
  }
  if (!stopped_) read_throttling();
  return builder_.cut(time_ns);
}

void Capture::read_throttling() {
  const target::Throttling now = cgroup_.throttling();
  if (now.periods < throttling_.periods) return;  // the group is gone
  const target::Throttling before = std::exchange(throttling_, now);
  profile::Usage& usage = builder_.chunk().usage;
  usage.quota_periods = now.periods - before.periods;
  usage.throttled_periods = now.throttled_periods - before.throttled_periods;
  usage.throttled_ns = now.throttled_ns - before.throttled_ns;
}

profile::Recording Capture::stop() {
  const int64_t end_ns = unix_ns();
  account(end_ns);
  read_throttling();
  stopped_ = true;
  const profile::Cleanup cleanup = source_->stop(end_ns);
  // The probe's socket closes a moment before the process is gone.
  const bool exited = !interruption_.empty() && !subject_.process.alive();
  if (!interruption_.empty()) builder_.chunk().partial_reason = exited ? "the process exited" : interruption_;
  builder_.chunk().cleanup = cleanup;

  profile::Recording last = cut_at(end_ns);
  const int64_t missing_ns = total_process_cpu_ns_ - total_sampled_cpu_ns_;
  if (options_.rates.cpu_hz > 0 && missing_ns > 300 * kMillisecond &&
      missing_ns > total_process_cpu_ns_ / 5) {
    last.notes.push_back(
        fmt::format("the cpu samples add up to {} of the {} that the process used; threads that live "
                    "only briefly, or block signals, are under-sampled",
                    format_duration(total_sampled_cpu_ns_), format_duration(total_process_cpu_ns_)));
  }
  return last;
}

std::vector<std::string> Capture::take_new_notes() {
  const std::vector<std::string>& notes = builder_.all_notes();
  return {notes.begin() + static_cast<ptrdiff_t>(std::exchange(notes_taken_, notes.size())), notes.end()};
}

}  // namespace hotprobe::capture
