#include "session/replay.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/time_shift.h"

namespace hotprobe::session {
namespace {

using profile::Event;
using profile::Recording;
using profile::Sample;
using profile::Thread;

double share_of(double own_hz, double session_hz) {
  return session_hz > 0 ? std::min(1.0, own_hz / session_hz) : 0;
}

int64_t scaled(int64_t amount, double share) {
  return std::llround(static_cast<double>(amount) * share);
}

}  // namespace

profile::Cost Replay::add(Batch batch, profile::Rates rates) {
  Recording& chunk = batch.chunk;
  profile::shift_times(chunk, unix_from_monotonic(0) - batch.header.clock_offset_ns);
  frames_.clear();
  for (profile::Frame& frame : chunk.frames) frames_.push_back(builder_.intern_frame(std::move(frame)));

  add_threads(chunk);
  if (rates.cpu_hz > 0) add_cpu(chunk, std::llround(kSecond / rates.cpu_hz));
  if (rates.wall_hz > 0) add_wall(chunk, std::llround(kSecond / rates.wall_hz));
  for (const Thread& thread : chunk.threads) {
    if (thread.ended && thread.end_ns <= end_ns_)
      builder_.end_thread(threads_.at(thread.id), thread.end_ns, thread.end_exact);
  }

  const double cpu_share = share_of(rates.cpu_hz, batch.header.rates.cpu_hz);
  const double wall_share = share_of(rates.wall_hz, batch.header.rates.wall_hz);
  add_facts(chunk, std::max(cpu_share, wall_share));
  const profile::Cost& cost = batch.header.cost;
  return {scaled(cost.cpu_sampling_ns, cpu_share), scaled(cost.wall_sampling_ns, wall_share),
          scaled(cost.naming_ns, std::max(cpu_share, wall_share))};
}

// The builder may know a thread already: from the runtime's events, or from before the session began.
void Replay::add_threads(const Recording& chunk) {
  const auto before = std::exchange(threads_, {});
  std::set<ThreadKey> taken;
  for (const auto& [id, key] : before) taken.insert(key);
  for (Thread thread : chunk.threads) {
    const auto mapped = before.find(thread.id);
    const bool is_new = mapped == before.end();
    const ThreadKey key = is_new ? builder_.thread_with_ns_id(thread.ns_id) : mapped->second;
    Thread* known = builder_.find_thread(key);
    const bool is_another = known == nullptr || taken.contains(key) ||
                            (known->start_ns != thread.start_ns && (known->ended || thread.ended));
    if (is_new && is_another) {
      const bool is_outside = (thread.ended && thread.end_ns < start_ns_) || thread.start_ns > end_ns_;
      const uint64_t id = thread.id;
      thread.ended = thread.end_exact = false;
      thread.process = 0;
      threads_[id] = is_outside ? 0 : builder_.add_thread(std::move(thread));
      taken.insert(threads_[id]);
      continue;
    }
    taken.insert(threads_[thread.id] = key);
    if (known == nullptr) continue;
    known->name = std::move(thread.name);
    known->os_id = thread.os_id;
    known->start_ns = thread.start_ns;
    known->start_exact = thread.start_exact;
  }
}

Replay::ThreadKey Replay::key_of(const Recording& chunk, const Sample& sample) const {
  return sample.thread == profile::kNoThread ? 0 : threads_.at(chunk.threads[sample.thread].id);
}

std::vector<profile::FrameRef> Replay::stack_of(const Recording& chunk, const Sample& sample) const {
  std::vector<profile::FrameRef> frames;
  for (const profile::FrameId id : chunk.frames_of(sample.stack)) frames.push_back(frames_[id]);
  return frames;
}

// One random point in each period of cpu time picks a sample. The total then stays exact, and threads that
// take turns cannot fall into step with the choice.
int64_t Replay::thinned_weight(int64_t weight_ns, int64_t period_ns) {
  if (weight_ns >= period_ns) return weight_ns;
  int64_t kept_ns = 0;
  for (until_kept_ns_ -= weight_ns; until_kept_ns_ < 0; kept_ns += period_ns) {
    const int64_t point_ns = std::uniform_int_distribution<int64_t>(0, period_ns - 1)(random_);
    until_kept_ns_ += std::exchange(rest_of_period_ns_, period_ns - point_ns) + point_ns;
  }
  return kept_ns;
}

void Replay::add_cpu(const Recording& chunk, int64_t period_ns) {
  if (rest_of_period_ns_ == 0) {
    until_kept_ns_ = std::uniform_int_distribution<int64_t>(0, period_ns - 1)(random_);
    rest_of_period_ns_ = period_ns - until_kept_ns_;
  }
  for (const Sample& sample : chunk.samples) {
    if (sample.event != Event::cpu || sample.time_ns < start_ns_ || sample.time_ns > end_ns_) continue;
    if (const int64_t weight_ns = thinned_weight(sample.weight, period_ns); weight_ns > 0) {
      builder_.add_sample(Event::cpu, key_of(chunk, sample), sample.time_ns, weight_ns,
                          stack_of(chunk, sample),
                          {chunk.label_sets[sample.labels], chunk.contexts_of(sample.context)});
    }
  }
}

// The subscriber looks at the session's intervals as it would at the threads themselves.
void Replay::add_wall(const Recording& chunk, int64_t period_ns) {
  while (next_look_ns_ < std::min(chunk.end_ns, end_ns_)) {
    std::optional<int64_t> first_ns;
    bool has_seen_any = false;
    for (const Sample& sample : chunk.samples) {
      if (sample.event != Event::wall || sample.time_ns + sample.weight <= next_look_ns_) continue;
      first_ns = std::min(first_ns.value_or(INT64_MAX), sample.time_ns);
      if (sample.time_ns > next_look_ns_) continue;
      has_seen_any = true;
      builder_.observe_wall(key_of(chunk, sample), next_look_ns_, stack_of(chunk, sample), sample.state,
                            {chunk.label_sets[sample.labels], chunk.contexts_of(sample.context)});
    }
    if (!has_seen_any) {
      next_look_ns_ = first_ns.value_or(chunk.end_ns);
      continue;
    }
    builder_.count_wall_tick();
    next_look_ns_ += std::uniform_int_distribution(period_ns / 2, period_ns * 3 / 2)(random_);
  }
}

void Replay::add_facts(const Recording& chunk, double share) {
  const auto is_inside = [&](const auto& item) {
    return item.end_ns >= start_ns_ && item.start_ns <= end_ns_;
  };
  for (const profile::Span& span : chunk.spans) {
    if (is_inside(span)) builder_.add_process_span(span.name, span.start_ns, std::min(span.end_ns, end_ns_));
  }
  for (const profile::Loss& loss : chunk.losses) {
    if (is_inside(loss))
      builder_.add_loss(loss.reason, loss.start_ns, loss.end_ns,
                        std::ceil(static_cast<double>(loss.count) * share));
  }
  for (const auto& [text, kind] : chunk.notes) builder_.add_note(text, kind);
  if (chunk.processes.empty()) return;
  std::vector<profile::Module>& modules = builder_.chunk().processes.front().modules;
  for (const profile::Module& module : chunk.processes.front().modules) {
    if (module.build_id.empty()) continue;
    if (const auto own = std::ranges::find(modules, module.path, &profile::Module::path);
        own != modules.end())
      *own = module;
  }
}

}  // namespace hotprobe::session
