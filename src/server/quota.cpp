#include "server/quota.h"

#include <algorithm>

namespace hotprobe::server {

bool Quota::admit(const std::string& service, std::span<const uint64_t> keys, int64_t now_s) {
  const std::lock_guard lock(mutex_);
  if (now_s >= next_sweep_s_) sweep(now_s);
  LastUses& known = services_[service];
  const size_t fresh = std::ranges::count_if(keys, [&](uint64_t key) { return !known.contains(key); });
  if (known.size() + fresh > rule_.each || size_ + fresh > rule_.all) return false;
  for (const uint64_t key : keys) known[key] = now_s;
  size_ += fresh;
  return true;
}

size_t Quota::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

void Quota::sweep(int64_t now_s) {
  next_sweep_s_ = now_s + 60;
  for (auto& [service, known] : services_)
    size_ -= std::erase_if(known, [&](const auto& use) { return use.second < now_s - rule_.memory_s; });
  std::erase_if(services_, [](const auto& service) { return service.second.empty(); });
}

}  // namespace hotprobe::server
