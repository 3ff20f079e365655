#include "sampling/pipeline.h"

#include <algorithm>

namespace hotprobe::sampling {
namespace {

constexpr size_t kSampleOverheadBytes = 256;

}  // namespace

void Pipeline::push_endings() {
  for (const ThreadWatch::Ending& ending : threads_.take_endings()) waiting_.emplace_back(ending);
}

void Pipeline::push(std::unique_ptr<RawSample> sample) {
  push_endings();
  sample->first_round = round_;
  waiting_bytes_ += kSampleOverheadBytes + sample->bytes;
  waiting_.emplace_back(std::move(sample));
}

void Pipeline::push_wall_look(int64_t time_ns, uint64_t missed_threads) {
  push_endings();
  waiting_.emplace_back(WallLook{});
  builder_.add_loss("a thread moved while its stack was copied; its previous stack stands in", time_ns,
                    time_ns, missed_threads);
}

bool Pipeline::try_to_deliver(RawSample& sample, bool is_overdue) {
  Urgency urgency = waiting_bytes_ > kMaxWaitingBytes ? Urgency::no_room : Urgency::can_wait;
  if (is_overdue) urgency = Urgency::overdue;
  if (!sample.try_to_name(urgency)) return false;
  sample.deliver(*this);
  waiting_bytes_ -= kSampleOverheadBytes + sample.bytes;
  return true;
}

void Pipeline::advance(int64_t overdue_before_ns, uint64_t least_rounds) {
  for (push_endings(); !waiting_.empty(); waiting_.pop_front()) {
    if (const auto* sample = std::get_if<std::unique_ptr<RawSample>>(&waiting_.front())) {
      const bool has_asked_enough = round_ - (*sample)->first_round >= least_rounds;
      if (!try_to_deliver(**sample, has_asked_enough && (*sample)->time_ns < overdue_before_ns)) break;
    } else if (const auto* ending = std::get_if<ThreadWatch::Ending>(&waiting_.front())) {
      builder_.end_thread(ending->thread, ending->time_ns, ending->exact);
      wall_.forget(ending->thread);
    } else {
      builder_.count_wall_tick();
    }
  }
  ++round_;
  builder_.await_observations(waiting_since_ns());
  // The others ask for their names now too, so that one round trip answers them all.
  for (const Item& item : waiting_) {
    if (const auto* sample = std::get_if<std::unique_ptr<RawSample>>(&item))
      (*sample)->try_to_name(Urgency::can_wait);
  }
}

std::optional<int64_t> Pipeline::waiting_since_ns() const {
  const auto* sample =
      waiting_.empty() ? nullptr : std::get_if<std::unique_ptr<RawSample>>(&waiting_.front());
  return sample != nullptr ? std::optional((*sample)->time_ns) : std::nullopt;
}

void Pipeline::add_cpu(const RawSample& sample, int64_t weight_ns, const Frames& root_first,
                       const profile::Tags& tags) {
  // Samples have several writers, and can arrive in another order than those read the clock.
  last_cpu_sample_ns_ = std::max(last_cpu_sample_ns_, sample.time_ns);
  builder_.add_sample(profile::Event::cpu, sample.thread, last_cpu_sample_ns_, weight_ns, root_first, tags);
}

}  // namespace hotprobe::sampling
