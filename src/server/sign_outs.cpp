#include "server/sign_outs.h"

namespace hotprobe::server {

Result<> SignOuts::add(uint64_t id, int64_t expiry_s) {
  {
    const std::lock_guard lock(mutex_);
    own_[id] = expiry_s;
  }
  return store_.end_session(id, expiry_s);
}

Result<bool> SignOuts::has(uint64_t id, int64_t now_s) {
  const std::lock_guard lock(mutex_);
  if (own_.contains(id)) return true;
  if (next_reading_.passed()) {
    stored_ = store_.ended_sessions(now_s);
    next_reading_ = Deadline::after(kSecond);
    std::erase_if(own_, [&](const auto& entry) { return entry.second < now_s; });
  }
  if (!stored_) return Failure(stored_.error());
  return stored_->contains(id);
}

}  // namespace hotprobe::server
