#include "dotnet/mono/unwind_style.h"

namespace hotprobe::dotnet::mono {
namespace {

constexpr size_t kDeepestWatched = 4096;
constexpr int kFirstMajorNamingHandlers = 10;

}  // namespace

void UnwindStyleJudge::add(uint64_t thread, EventId id, uint64_t method) {
  if (last_ == nullptr || last_id_ != thread) last_ = &threads_[thread];
  last_id_ = thread;
  if (id == EventId::exception_leave) return add_exception_leave(*last_, method);
  if (id != EventId::enter) return add_leave(*last_, method);
  if (last_->open.size() >= kDeepestWatched) *last_ = {};
  last_->open.push_back(method);
}

void UnwindStyleJudge::add_exception_leave(Thread& thread, uint64_t method) {
  if (thread.open.empty()) return;
  if (thread.open.back() != method) {
    ++lead_of_handler_;  // the older style skips no method
    thread = {};
    return;
  }
  thread.open.pop_back();
  thread.unwound = method;
  thread.unwound_depth = thread.open.size();
}

void UnwindStyleJudge::add_leave(Thread& thread, uint64_t method) {
  const bool matches = !thread.open.empty() && thread.open.back() == method;
  if (thread.unwound != 0 && thread.open.size() == thread.unwound_depth) {
    // Either the method that was said to be left now returns, or its caller does. Recursion fits both.
    if (matches != (method == thread.unwound)) lead_of_handler_ += matches ? -1 : 1;
    thread.unwound = 0;
  }
  if (matches) {
    thread.open.pop_back();
  } else {
    thread.open.clear();
  }
}

UnwindStyle UnwindStyleJudge::verdict(int runtime_major) const {
  const bool names_handler =
      lead_of_handler_ == 0 ? runtime_major >= kFirstMajorNamingHandlers : lead_of_handler_ > 0;
  return names_handler ? UnwindStyle::names_the_handler : UnwindStyle::names_the_left;
}

}  // namespace hotprobe::dotnet::mono
