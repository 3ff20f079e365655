#include "php/work_log.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <utility>

#include "base/clock.h"
#include "base/cpu_clock.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kShortestWorkPeriodNs = 500 * kMicrosecond;
// So the thread takes at most about a tenth of a core.
constexpr int64_t kRestsPerRound = 9;
constexpr size_t kMaxEndedWork = 100'000;

}  // namespace

void LookGaps::add(int64_t gap_ns) {
  if (gap_ns <= 0) return;
  Size& size = by_logarithm_[std::bit_width(static_cast<uint64_t>(gap_ns))];
  ++size.count;
  size.total_ns += gap_ns;
}

double LookGaps::chance_to_meet(int64_t duration_ns) const {
  double covered_ns = 0, all_ns = 0;
  for (const auto [count, total_ns] : by_logarithm_) {
    covered_ns += std::min(static_cast<double>(total_ns),
                           static_cast<double>(count) * static_cast<double>(duration_ns));
    all_ns += static_cast<double>(total_ns);
  }
  return covered_ns > 0 ? covered_ns / all_ns : 1;
}

WorkLog::WorkLog()
    : period_ns_(kShortestWorkPeriodNs), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void WorkLog::run(const std::stop_token& stop) {
  // They are to wake the thread that samples.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::unique_lock lock(mutex_);
  for (int64_t round_ns = 0, last_ns = unix_ns(); !stop.stop_requested();) {
    const int64_t now_ns = unix_ns(), cpu_ns = own_cpu_ns();
    gaps_.add(now_ns - std::exchange(last_ns, now_ns));
    for (auto worker = workers_.begin(); worker != workers_.end();)
      worker = look_at(*worker) ? std::next(worker) : workers_.erase(worker);
    round_ns += (own_cpu_ns() - cpu_ns - round_ns) / 16;
    period_ns_ = std::max(kShortestWorkPeriodNs, kRestsPerRound * round_ns);
    waking_.wait_for(lock, stop, std::chrono::nanoseconds(period_ns_), [] { return false; });
  }
}

void WorkLog::watch(Worker worker, const std::shared_ptr<StackReader>& reader) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_original_, reader).lock() != reader)
    last_copy_ = std::make_shared<StackReader>(reader->anew());
  worker.interpreter.heap.reset();
  look_at(workers_.emplace_back(Followed{std::move(worker), last_copy_, unix_ns()}));
}

std::vector<WorkLog::Entry> WorkLog::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ended_, {});
}

void WorkLog::stop() {
  thread_ = {};
  for (Followed& followed : workers_) {
    if (look_at(followed)) end(followed, unix_ns(), true);
  }
}

std::optional<Work> WorkLog::work_in(const Stack& stack, const Followed& followed, ProcessMemory& memory) {
  if (awaits_request(stack)) return std::nullopt;
  snapshot_.begin(memory);
  return read_work(stack, snapshot_, followed.reader->layout(), followed.worker.interpreter.globals,
                   followed.worker.is_under_roadrunner);
}

// False once the worker is gone.
bool WorkLog::look_at(Followed& followed) {
  Worker& worker = followed.worker;
  const int64_t now_ns = unix_ns();
  ProcessMemory memory(worker.pid);
  const Stack& stack = followed.reader->read(memory, worker.interpreter, now_ns);
  if (worker.life.expired() || memory.error_number() == ESRCH) {
    end(followed, now_ns);
    return false;
  }
  if (stack.state == Stack::State::unreadable || stack.state == Stack::State::changing) return true;
  const bool is_idle = awaits_request(stack);
  std::optional<Work> work = work_in(stack, followed, memory);
  // A job's mark is made of several values, which a look between two jobs can take from both.
  if (work && !work->start_ns && (!followed.open || followed.open->work.mark != work->mark)) {
    const auto again = work_in(followed.reader->read(memory, worker.interpreter, now_ns), followed, memory);
    if (!again || again->mark != work->mark) return true;
  }
  const int64_t before_ns = std::exchange(followed.looked_ns, now_ns);
  // A request's variables can outlast it, until the next one's are set.
  if (work && (!follows(*work) || (work->start_ns && work->mark == followed.ended_mark))) work.reset();

  std::optional<Entry>& open = followed.open;
  if (open && work && work->mark == open->work.mark && work->endpoint == open->work.endpoint) {
    open->end_ns = now_ns;
    ++followed.looks;
    followed.missed_ns.reset();
    return true;
  }
  if (open && !followed.missed_ns) followed.missed_ns = now_ns;
  // One that has a time of its own may only have been out of sight.
  if (open && (work || is_idle || !open->work.start_ns))
    end(followed, work ? std::min(work->start_ns.value_or(now_ns), now_ns) : now_ns);
  if (!work) return true;
  const int64_t start_ns = std::min(work->start_ns.value_or((before_ns + now_ns) / 2), now_ns);
  open = Entry{worker.pid, worker.thread, std::move(*work), start_ns, now_ns};
  followed.looks = 1;
  return true;
}

void WorkLog::end(Followed& followed, int64_t now_ns, bool is_unfinished) {
  std::optional<Entry> entry = std::exchange(followed.open, std::nullopt);
  const int64_t over_ns = std::min(std::exchange(followed.missed_ns, std::nullopt).value_or(now_ns), now_ns);
  if (!entry || ended_.size() >= kMaxEndedWork) return;
  followed.ended_mark = entry->work.mark;
  entry->is_unfinished = is_unfinished;
  entry->end_ns = std::max(entry->end_ns, (entry->end_ns + over_ns) / 2);
  const int64_t duration_ns = entry->end_ns - entry->start_ns;
  entry->is_brief = !is_unfinished && followed.looks == 1 && over_ns - entry->start_ns < 2 * period_ns_;
  if (!entry->is_brief && !is_unfinished)
    unseen_ += 1 / gaps_.chance_to_meet(std::max(duration_ns, period_ns_)) - 1;
  entry->unseen = static_cast<uint64_t>(unseen_);
  unseen_ -= static_cast<double>(entry->unseen);
  ended_.push_back(std::move(*entry));
}

}  // namespace hotprobe::php
