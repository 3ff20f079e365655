#include "dotnet/context/lock_holders.h"

#include <ranges>

#include <algorithm>

#include "base/text.h"

namespace hotprobe::dotnet::context {
namespace {

constexpr int64_t kWatchNs = 10 * kSecond;
constexpr size_t kMaxHolderBytes = 480;

bool is_of_framework(const profile::Frame& frame) {
  return frame.kind != profile::FrameKind::managed || frame.module.starts_with("System.") ||
         frame.module.starts_with("Microsoft.");
}

bool enters_lock(auto&& leaf_first) {
  for (const profile::Frame& frame : leaf_first) {
    if (frame.function == profile::kLockWaitName) return true;
    if (!is_of_framework(frame)) break;
    const bool is_of_lock =
        frame.class_name == "System.Threading.Monitor" || frame.class_name == "System.Threading.Lock";
    if (is_of_lock && frame.function.contains("Enter")) return true;
  }
  return false;
}

// Its own methods, leaf first, after the one of the framework that the deepest of them is in.
std::string describe_holder(const sampling::Frames& frames) {
  std::vector<const profile::Frame*> shown;
  const profile::Frame* called = nullptr;
  for (const profile::FrameRef& frame : frames | std::views::reverse) {
    if (!is_of_framework(*frame)) shown.push_back(frame.get());
    if (shown.empty() && frame->kind == profile::FrameKind::managed) called = frame.get();
  }
  if (shown.empty()) {
    for (const profile::FrameRef& frame : frames | std::views::reverse) {
      if (frame->kind == profile::FrameKind::managed) shown.push_back(frame.get());
    }
  } else if (called != nullptr) {
    shown.insert(shown.begin(), called);
  }
  std::string text;
  for (const profile::Frame* frame : shown) {
    std::string step = (text.empty() ? "" : " < ") + frame->name();
    if (frame->line != 0) step += fmt::format(" ({}:{})", base_name(frame->file), frame->line);
    if (text.size() + step.size() > kMaxHolderBytes) break;
    text += step;
  }
  return text;
}

}  // namespace

bool waits_for_lock(std::span<const profile::Frame> frames) {
  return enters_lock(frames);
}

void LockHolders::forget(ThreadKey thread) {
  for (Watched& each : watched_) each.waiters.erase(thread);
}

LockHolders::Watched* LockHolders::watch(const objects::Lock& lock) {
  auto* known =
      std::ranges::find(watched_, lock.address, [](const Watched& each) { return each.lock.address; });
  if (known != watched_.end()) return known;
  Watched& oldest = *std::ranges::min_element(
      watched_, {}, [](const Watched& each) { return std::pair(!each.waiters.empty(), each.awaited_ns); });
  if (!oldest.waiters.empty()) return nullptr;
  oldest = {lock};
  rules_.watch(&oldest - watched_.data(), lock.address, locks_.owner_of(lock, clr_.memory()));
  return &oldest;
}

LockHolders::News LockHolders::observe(const Sighting& sighting, const sampling::Frames& frames,
                                       const objects::Memory& copy) {
  forget(sighting.thread);
  News news;
  const bool is_waiting =
      enters_lock(frames | std::views::reverse |
                  std::views::transform([](const auto& frame) -> const profile::Frame& { return *frame; }));
  const auto awaited =
      is_waiting ? locks_.find_awaited(sighting.sp, sighting.stack, sighting.ns_id) : std::nullopt;
  if (Watched* lock = awaited ? watch(*awaited) : nullptr) {
    lock->waiters.insert(sighting.thread);
    lock->awaited_ns = sighting.time_ns;
    news = {true, lock->holder};
  }
  for (Watched& each : watched_) {
    if (each.lock.address == 0) continue;
    if (each.waiters.empty() && sighting.time_ns - each.awaited_ns > kWatchNs) {
      each = {};
      rules_.watch(&each - watched_.data(), 0, 0);
      continue;
    }
    // One that has just got the lock is still in the frames that waited for it.
    const bool is_entering = is_waiting && (!awaited || awaited->address == each.lock.address);
    if (is_entering || locks_.owner_of(each.lock, copy) != sighting.ns_id) continue;
    if (std::string holder = describe_holder(frames); holder != each.holder) {
      each.holder = std::move(holder);
      for (const ThreadKey waiter : each.waiters) news.for_others.emplace_back(waiter, each.holder);
    }
  }
  return news;
}

}  // namespace hotprobe::dotnet::context
