#include "server/gate.h"

namespace hotprobe::server {

Gate::Pass Gate::enter() {
  std::unique_lock lock(mutex_);
  if (free_ > 0) {
    --free_;
    return Pass(this);
  }
  if (waiting_.size() >= most_waiting_) return nullptr;
  Waiter waiter;
  const auto place = waiting_.insert(waiting_.end(), &waiter);
  if (waiter.woken.wait_for(lock, longest_wait_, [&] { return waiter.admitted; })) return Pass(this);
  waiting_.erase(place);
  return nullptr;
}

void Gate::leave() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) {
    ++free_;
    return;
  }
  waiting_.front()->admitted = true;
  waiting_.front()->woken.notify_one();
  waiting_.pop_front();
}

}  // namespace hotprobe::server
