#include "clr/schedule.h"

#include <algorithm>

#include "clr/busy_threads.h"
#include "clr/cpu_sampler.h"
#include "clr/cpu_signal.h"
#include "clr/fault_shield.h"
#include "clr/managed_thread.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/own_memory.h"
#include "clr/scheduler.h"
#include "clr/thread_names.h"
#include "clr/wall_sampler.h"

namespace hotprobe::probe::schedule {
namespace {

constexpr int64_t kNever = INT64_MAX;
constexpr int64_t kFirstRankingNs = 200 * kMillisecond;
constexpr int64_t kBetweenRankingsNs = kSecond;
constexpr int64_t kBetweenWallTurnsNs = kMillisecond;

// One random moment in each period: that is in step with no work, and no period goes without.
struct Moments {
  int64_t slot_start_ns = 0;
  int64_t due_ns = kNever;

  void draw_after(int64_t time_ns, int64_t period_ns) {
    due_ns = kNever;
    if (period_ns == 0) return;
    slot_start_ns += std::max<int64_t>(0, time_ns - slot_start_ns) / period_ns * period_ns;
    do {
      due_ns = slot_start_ns + random_up_to(period_ns);
      slot_start_ns += period_ns;
    } while (due_ns <= time_ns);
  }
};

// A CPU quota stops the probe's thread with the process. Where it does so for most of the time, few looks are
// on time, and the others use up the budget for nothing. Timers cost only while a thread runs.
struct Holdups {
  static constexpr int64_t kShortestNs = 10 * kMillisecond;
  // A quota's period is 100 ms. A full machine holds up for less, and there looks still beat timers.
  static constexpr int64_t kLeastMeanNs = 45 * kMillisecond;
  static constexpr int kEnoughToJudge = 3;
  static constexpr int64_t kFirstPauseNs = 2 * kSecond;
  static constexpr int64_t kLongestPauseNs = 8 * kSecond;

  int64_t since_ns = 0;
  int64_t own_cpu_since_ns = 0;
  int64_t last_pause_ns = 0;
  int64_t delays_ns = 0;
  int count = 0;

  // Takes each look, and says for how long the next should wait.
  int64_t pause_after(int64_t time_ns, int64_t delay_ns, int64_t period_ns, int64_t own_cpu_ns) {
    if (delay_ns < kShortestNs) return 0;
    delays_ns += delay_ns;
    if (++count < kEnoughToJudge) return 0;
    // The thread's own work, such as naming methods, is soon over.
    const int64_t mean_ns = (delays_ns - (own_cpu_ns - own_cpu_since_ns)) / count;
    const bool mostly =
        mean_ns >= kLeastMeanNs && 4 * count * (mean_ns + period_ns) > 3 * (time_ns - since_ns);
    const int64_t pause_ns = mostly ? std::clamp(2 * last_pause_ns, kFirstPauseNs, kLongestPauseNs) : 0;
    *this = {time_ns + pause_ns, own_cpu_ns, pause_ns};
    return pause_ns;
  }
};

constinit wire::Rates current{};
constinit Holdups holdups{};
constinit Moments cpu_looks{};
constinit Moments wall_looks{};
constinit int64_t ranking_due_ns = 0;
constinit int64_t charged_cpu_ns = 0;
constinit uint32_t own_thread = 0;

void charge(std::atomic<uint64_t>& account) {
  const int64_t cpu_ns = cpu_time_ns(own_thread);
  account += cpu_ns - charged_cpu_ns;
  charged_cpu_ns = cpu_ns;
}

// An idle process is not woken for looks.
void switch_cpu_looks(bool any_thread_busy) {
  const bool looks = any_thread_busy && current.cpu_period_ns != 0 && managed_thread::knows_layout();
  cpu_signal::set_looking(looks);
  if (!looks || cpu_looks.due_ns == kNever) cpu_looks.draw_after(now_ns(), looks ? current.cpu_period_ns : 0);
}

void look_for_cpu() {
  const int64_t delay_ns = now_ns() - cpu_looks.due_ns;
  cpu_sampler::look(cpu_looks.due_ns, current.cpu_period_ns);
  const int64_t pause_ns = holdups.pause_after(now_ns(), delay_ns, current.cpu_period_ns, charged_cpu_ns);
  if (pause_ns > 0) cpu_signal::fall_back_on_timers();
  cpu_looks.draw_after(now_ns() + pause_ns, current.cpu_period_ns);
}

}  // namespace

void start(wire::Rates rates) {
  current = rates;
  own_thread = current_thread();
  charged_cpu_ns = 0;
  scheduler::ask_for_prompt_wakeups();
  busy_threads::reset();
  wall_sampler::reset();
  cpu_looks = {now_ns()};
  holdups = {now_ns()};
  // The first commands name the native threads.
  wall_looks = {now_ns(), rates.wall_period_ns != 0 ? now_ns() + kMillisecond : kNever};
  switch_cpu_looks(true);
  ranking_due_ns = now_ns() + kFirstRankingNs;
}

void stop() {
  own_memory::close();
  scheduler::close_files();
}

// A subscriber that has just come must not wait for a moment that was drawn for a far lower rate.
void set_rates(wire::Rates rates) {
  const auto leaps = [](int64_t old_ns, int64_t new_ns) {
    return new_ns != 0 && (old_ns == 0 || 2 * new_ns < old_ns);
  };
  const wire::Rates before = current;
  current = rates;
  if (leaps(before.wall_period_ns, rates.wall_period_ns)) wall_looks = {now_ns(), now_ns()};
  if (!leaps(before.cpu_period_ns, rates.cpu_period_ns)) return;
  cpu_looks = {now_ns()};
  switch_cpu_looks(true);
}

int64_t run_due() {
  wire::SharedPage& page = output::page();
  if (cpu_signal::is_installed()) fault_shield::raise();
  if (now_ns() >= cpu_looks.due_ns) {
    look_for_cpu();
    charge(page.cpu_thread_ns);
  }
  if (now_ns() >= wall_looks.due_ns) {
    if (wall_sampler::look(wall_looks.due_ns)) {
      wall_looks.draw_after(now_ns(), current.wall_period_ns);
    } else {
      wall_looks.due_ns = now_ns() + kBetweenWallTurnsNs;
    }
    charge(page.wall_thread_ns);
  }
  if (now_ns() >= ranking_due_ns) {
    switch_cpu_looks(busy_threads::rank(now_ns()));
    if (current.cpu_period_ns != 0) cpu_sampler::settle(current.cpu_period_ns);
    ranking_due_ns = now_ns() + kBetweenRankingsNs;
    charge(current.cpu_period_ns != 0 ? page.cpu_thread_ns : page.wall_thread_ns);
    // It is done once, and a lower rate would not make it cheaper.
    thread_names::report_existing();
    charge_to_naming();
  }
  return std::min({cpu_looks.due_ns, wall_looks.due_ns, ranking_due_ns});
}

void charge_to_naming() {
  charge(output::page().naming_thread_ns);
}

}  // namespace hotprobe::probe::schedule
