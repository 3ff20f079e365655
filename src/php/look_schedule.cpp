#include "php/look_schedule.h"

#include <sys/timerfd.h>

#include <algorithm>
#include <cmath>
#include <ctime>

namespace hotprobe::php {
namespace {

// A young process may be a script that is over before the first period is. So its period is a part of its
// age, until that reaches kGrownNs.
constexpr int64_t kLooksPerAge = 30;
constexpr int64_t kShortestPeriodNs = kMillisecond;
constexpr int64_t kGrownNs = 300 * kMillisecond;
constexpr int64_t kNewbornNs = 60 * kMillisecond;
// It ages with the CPU time that it uses, and this much slower while it gets none.
constexpr int64_t kSlowAgeing = 10;
constexpr double kRememberedNs = 10.0 * kSecond;
constexpr double kLeastShareOfRate = 1.0 / 16;
// poll() may return late by a thousandth of its timeout, to go along with another timer.
constexpr int64_t kLongestPollNs = 20 * kMillisecond;

int64_t kernel_tick_ns() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

// Says whether an event of rate `hz` falls on this look, of those that come at `look_hz`.
bool falls_due(double& credit, double hz, double look_hz) {
  credit += hz / look_hz;
  if (hz == 0 || credit < 1) return false;
  credit -= 1;
  return true;
}

}  // namespace

LookSchedule::LookSchedule(profile::Rates rates, int64_t born_ns, int64_t now_ns)
    : rates_(rates),
      born_ns_(born_ns),
      due_ns_(now_ns),
      first_due_ns_(now_ns),
      planned_{.wall = rates.wall_hz > 0},
      phases_(kernel_tick_ns()) {}

void LookSchedule::note_usage(int64_t cpu_ns, int64_t elapsed_ns) {
  const double kept = std::exp(-static_cast<double>(elapsed_ns) / kRememberedNs);
  recent_cpu_ns_ = recent_cpu_ns_ * kept + static_cast<double>(cpu_ns);
  recent_ns_ = recent_ns_ * kept + static_cast<double>(elapsed_ns);
}

std::optional<LookSchedule::Look> LookSchedule::take(int64_t now_ns) {
  if (now_ns < due_ns_) return std::nullopt;
  // We had to wait for a core, and got it when the scheduler chose: mostly at a tick, which all cores share.
  const bool newborn = age_ns(now_ns) < kNewbornNs;
  const double weight = newborn ? 1 : phases_.weight_at(now_ns);
  if (is_late(now_ns) && weight < 1 && attempts_++ < kMaxDelays) {
    due_ns_ = now_ns + kOnTimeNs + std::uniform_int_distribution<int64_t>(0, phases_.tick_ns())(random_);
    return std::nullopt;
  }
  Look look = planned_;
  look.cpu_period_ns = static_cast<int64_t>(static_cast<double>(look.cpu_period_ns) * weight);
  look.may_be_last = newborn;
  if (newborn && look.cpu_period_ns > 0) look.cpu_period_ns += now_ns - due_ns_;
  phases_.add(now_ns);
  plan_next(now_ns);
  return look;
}

// Low rates are for services, and are kept from the start.
int64_t LookSchedule::age_ns(int64_t now_ns) const {
  return rates_.are_low() ? kGrownNs : std::max(lifetime_cpu_ns_, (now_ns - born_ns_) / kSlowAgeing);
}

void LookSchedule::plan_next(int64_t now_ns) {
  attempts_ = 0;
  double cpu_hz = rates_.cpu_hz;
  // An agent has dozens of processes, and a look costs the same whether it finds work or not. For a given
  // number of looks, the error of their sum is least with rates that follow the square root of their load.
  if (rates_.are_low()) cpu_hz *= std::clamp(std::sqrt(recent_cpu_ns_ / recent_ns_), kLeastShareOfRate, 1.0);
  const double look_hz = std::max(cpu_hz, rates_.wall_hz);
  if (look_hz == 0) {
    planned_ = {};
    due_ns_ = first_due_ns_ = now_ns + kSecond;
    return;
  }
  const int64_t age = age_ns(now_ns);
  const auto young_period_ns = static_cast<double>(std::max(age / kLooksPerAge, kShortestPeriodNs));
  const double haste = age < kGrownNs ? std::max(1.0, kSecond / young_period_ns / look_hz) : 1;
  planned_.wall = falls_due(wall_credit_, rates_.wall_hz, look_hz);
  planned_.cpu_period_ns =
      falls_due(cpu_credit_, cpu_hz, look_hz) ? static_cast<int64_t>(kSecond / (cpu_hz * haste)) : 0;

  // With a spread of a whole period, one look says nothing of where the next falls in work of that period.
  const double spread = std::uniform_real_distribution(0.5, 1.5)(random_);
  const auto gap_ns = static_cast<int64_t>(kSecond / (look_hz * haste) * spread);
  due_ns_ = first_due_ns_ = std::max(first_due_ns_, now_ns - gap_ns / 2) + gap_ns;
}

int64_t LookSchedule::prepare_sleep(int64_t now_ns) {
  const int64_t wait_ns = std::max<int64_t>(0, due_ns_ - now_ns);
  alarm_is_set_ = false;
  if (wait_ns <= kLongestPollNs) return wait_ns;
  if (!alarm_) alarm_.reset(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const itimerspec times{.it_value = {wait_ns / kSecond, wait_ns % kSecond}};
  alarm_is_set_ = timerfd_settime(alarm_.get(), 0, &times, nullptr) == 0;
  return alarm_is_set_ ? wait_ns + kSecond : wait_ns;
}

}  // namespace hotprobe::php
