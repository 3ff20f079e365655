#include "php/core_watch.h"

#include <algorithm>

namespace hotprobe::php {
namespace {

using profile::ThreadState;

constexpr uint32_t kLooksPerCheck = 64;

}  // namespace

CoreWatch::CoreWatch(std::unique_ptr<SchedulerView> view) : view_(std::move(view)) {
  departures_.count = -1;
  has_counts_ = read_counts();
  if (!has_counts_) update_cpu();
}

std::optional<ThreadState> CoreWatch::look(Onlooker& onlooker, Ask ask) {
  if (!has_counts_) return look_without_counts();
  const Departures before = departures_;
  // One short file says that a thread which lay still has not run since.
  const bool lay_still = !moved_ && view_->arrivals() == Arrivals{arrivals_, cpu_ns_, waited_ns_};
  if (!lay_still && !read_counts()) return std::nullopt;
  moved_ = on_core_ || departures_.count != before.count;
  only_worked_ = moved_ && departures_.sleeps == before.sleeps;

  // Should a kernel ever count an arrival twice, a sleeper must not seem to run for good.
  if (on_core_ && ++looks_on_core_ % kLooksPerCheck == 0 && !read_readiness().value_or(Readiness()).awake) {
    missed_arrivals_ = departures_.count - arrivals_;
    on_core_ = false;
  }
  pushed_off_ = !on_core_ && moved_ && left_for(onlooker, before);
  if (on_core_ || pushed_off_) return ThreadState::running;
  if (!known_awake_ && ask == Ask::whether_running) return ThreadState::unknown;
  if (!known_awake_ && !read_readiness()) return std::nullopt;
  return known_awake_ ? ThreadState::runnable : ThreadState::waiting;
}

bool CoreWatch::has_slept() {
  if (!on_core_) return false;
  const auto now = view_->departures();
  return !now || now->sleeps != departures_.sleeps;
}

void CoreWatch::update_cpu() {
  if (has_counts_) {
    cpu_ns_ = std::max(cpu_ns_, view_->arrivals().value_or(Arrivals()).cpu_ns);
  } else {
    cpu_ns_ = std::max(cpu_ns_, view_->readiness().value_or(Readiness()).cpu_ns);
  }
}

std::optional<ThreadState> CoreWatch::look_without_counts() {
  const auto readiness = view_->readiness();
  if (!readiness) return std::nullopt;
  cpu_ns_ = std::max(cpu_ns_, readiness->cpu_ns);
  return readiness->awake ? ThreadState::running : ThreadState::waiting;
}

// Departures come first: a switch between the two reads then cannot pass for a missed arrival.
bool CoreWatch::read_counts() {
  const auto departures = view_->departures();
  if (!departures) return false;
  const bool stayed = departures->count == departures_.count;
  if (departures->sleeps != departures_.sleeps) known_awake_ = false;
  departures_ = *departures;
  if (stayed && on_core_ && departures->cpu_ns) {
    cpu_ns_ = *departures->cpu_ns;
    return true;
  }
  const auto arrivals = view_->arrivals();
  if (!arrivals) return false;
  // One that has used CPU time and not left since is on a core, whatever the counts say.
  const bool is_proven_on_core = stayed && arrivals->cpu_ns > cpu_ns_;
  arrivals_ = arrivals->count;
  cpu_ns_ = arrivals->cpu_ns;
  waited_ns_ = arrivals->waited_ns;
  missed_arrivals_ = std::max(missed_arrivals_, departures_.count + (is_proven_on_core ? 1 : 0) - arrivals_);
  on_core_ = arrivals_ + missed_arrivals_ > departures_.count;
  known_awake_ = known_awake_ || on_core_;
  return true;
}

bool CoreWatch::left_for(Onlooker& onlooker, const Departures& before) {
  const auto left_as_we_came =
      departures_.counted_at_ns ? onlooker.arrived_at(*departures_.counted_at_ns) : std::nullopt;
  if (left_as_we_came == true && known_awake_) return true;
  // Without the time, the best sign is that it was pushed off at all.
  if (!left_as_we_came.value_or(departures_.count - departures_.sleeps > before.count - before.sleeps))
    return false;
  const auto readiness = read_readiness();
  return readiness && readiness->awake && readiness->core == onlooker.core();
}

std::optional<Readiness> CoreWatch::read_readiness() {
  const auto readiness = view_->readiness();
  known_awake_ = readiness && readiness->awake;
  return readiness;
}

}  // namespace hotprobe::php
