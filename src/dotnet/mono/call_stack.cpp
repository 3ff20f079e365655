#include "dotnet/mono/call_stack.h"

#include <algorithm>
#include <span>

#include "base/text.h"

namespace hotprobe::dotnet::mono {

using profile::Outcome;

namespace {

constexpr size_t kDeepest = 65536;
// So that a stream of ends without starts cannot cost the whole stack each.
constexpr size_t kDeepestSearch = 2048;

}  // namespace

size_t CallStack::height_of(uint64_t method, bool is_invoke) const {
  const size_t floor = open_.size() - std::min(open_.size(), kDeepestSearch);
  for (size_t height = open_.size(); height > floor; --height) {
    if (open_[height - 1].method == method && open_[height - 1].is_invoke == is_invoke) return height;
  }
  return 0;
}

void CallStack::push(const Open& open) {
  if (open_.size() >= kDeepest) pop_unended(0);
  open_.push_back(open);
}

void CallStack::enter(uint64_t method, const profile::Callee* callee, int64_t time_ns) {
  advance(time_ns);
  if (depth_ >= max_depth_) callee = nullptr;
  push({.method = method, .callee = callee, .start_ns = time_ns_, .throws_before = throws_});
  if (callee != nullptr) sink_.enter(lane_, {.callee = callee, .depth = depth_++, .start_ns = time_ns_}, {});
}

void CallStack::pop(Outcome outcome) {
  const Open open = open_.back();
  open_.pop_back();
  const int64_t total_ns = time_ns_ - open.start_ns;
  if (!open_.empty()) open_.back().callees_ns += open.callee != nullptr ? total_ns : open.callees_ns;
  if (open.callee == nullptr) return;
  profile::CallEnd end{.end_ns = time_ns_, .self_ns = total_ns - open.callees_ns, .outcome = outcome};
  if (outcome == Outcome::threw && throws_ > open.throws_before) end.result = {exception_, printable};
  sink_.leave(lane_, {.callee = open.callee, .depth = --depth_, .start_ns = open.start_ns}, end);
}

// They end at the last event that they may have seen.
void CallStack::pop_unended(size_t height) {
  while (open_.size() > height) {
    gaps_.without_end += open_.back().is_invoke ? 0 : 1;
    pop(throws_ > open_.back().throws_before ? Outcome::threw : Outcome::unfinished);
  }
}

void CallStack::leave(uint64_t method, Outcome outcome, int64_t time_ns) {
  const size_t height = height_of(method, false);
  if (height == 0) {
    ++gaps_.without_start;
    return;
  }
  pop_unended(height);
  advance(time_ns);
  pop(outcome);
}

void CallStack::begin_invoke(uint64_t method, int64_t time_ns) {
  advance(time_ns);
  push({.method = method, .start_ns = time_ns_, .is_invoke = true});
}

void CallStack::end_invoke(uint64_t method, int64_t time_ns) {
  if (const size_t height = height_of(method, true); height > 0) pop_unended(height - 1);
  advance(time_ns);
}

void CallStack::start_throw(std::vector<uint64_t> methods, std::string description, int64_t time_ns) {
  advance(time_ns);
  ++throws_;
  // Both providers may tell of one throw, and only one of them describes it.
  if (!description.empty()) exception_ = std::move(description);
  std::ranges::reverse(methods);
  thrown_through_ = std::move(methods);
  last_clause_.reset();
  awaits_handler_ = true;
  throw_height_ = open_.size();
}

void CallStack::resume_in(uint64_t method, int64_t time_ns) {
  advance(time_ns);
  awaits_handler_ = false;
  // A method that is not open began before the session, and so lies below all that are.
  for (const size_t height = height_of(method, false); open_.size() > height;) pop(Outcome::threw);
}

bool CallStack::pop_if_innermost(uint64_t method) {
  const size_t height = height_of(method, false);
  const auto above = std::span(open_).subspan(height);
  if (height == 0 || !std::ranges::all_of(above, &Open::is_invoke)) return false;
  while (open_.size() >= height) pop(Outcome::threw);
  return true;
}

void CallStack::run_clause(uint64_t method, uint32_t index, int64_t time_ns) {
  advance(time_ns);
  awaits_handler_ = false;
  // One call runs its clauses in rising order, so any other belongs to a call further out.
  const bool left_last = last_clause_ && index <= *last_clause_ && !thrown_through_.empty();
  const auto handler =
      std::find(thrown_through_.rbegin() + (left_last ? 1 : 0), thrown_through_.rend(), method);
  if (handler == thrown_through_.rend()) return;
  for (auto left = handler - thrown_through_.rbegin(); left > 0; --left) {
    pop_if_innermost(thrown_through_.back());
    thrown_through_.pop_back();
  }
  last_clause_ = index;
}

void CallStack::unwind_traced_top() {
  awaits_handler_ = false;
  while (!thrown_through_.empty() && pop_if_innermost(thrown_through_.back())) thrown_through_.pop_back();
}

void CallStack::abandon(int64_t time_ns) {
  advance(time_ns);
  while (!open_.empty()) pop(Outcome::unfinished);
  thrown_through_.clear();
  awaits_handler_ = false;
}

}  // namespace hotprobe::dotnet::mono
