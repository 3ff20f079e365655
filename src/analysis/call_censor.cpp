#include "analysis/call_censor.h"

namespace hotprobe::analysis {

using namespace profile;

void CallCensor::begin_request(const Lane& lane, const Request& request) {
  hold(lane, [this, request](const Lane& kept) { sink_.begin_request(kept, masked(request)); });
}

void CallCensor::end_request(const Lane& lane, const Request& request, const RequestEnd& end) {
  hold(lane, [this, request, end](const Lane& kept) { sink_.end_request(kept, masked(request), end); });
}

void CallCensor::enter(const Lane& lane, const Call& call, Values arguments) {
  states_[lane].open.push_back(released_ + held_.size());
  hold(lane, Enter{call, {std::string(arguments.bytes), arguments.render}, true});
}

void CallCensor::leave(const Lane& lane, const Call& call, const CallEnd& end) {
  std::vector<uint64_t>& open = states_[lane].open;
  if (open.back() >= released_) std::get<Enter>(held_[open.back() - released_].event).is_open = false;
  open.pop_back();
  hold(lane, Leave{call, end, {std::string(end.result.bytes), end.result.render}});
}

void CallCensor::drop(const Lane& lane, int64_t time_ns, uint64_t calls) {
  hold(lane, [this, time_ns, calls](const Lane& kept) { sink_.drop(kept, time_ns, calls); });
}

void CallCensor::close(const Lane& lane) {
  hold(lane, [this](const Lane& kept) { sink_.close(kept); });
  states_.erase(lane);
}

void CallCensor::hold(const Lane& lane, std::variant<Enter, Leave, Other> event) {
  std::shared_ptr<const Lane>& kept = states_[lane].lane;
  // A runtime can name a thread at any time.
  if (!kept || kept->thread_name != lane.thread_name) kept = std::make_shared<const Lane>(lane);
  held_.push_back({kept, std::move(event)});
  if (held_.size() > kMaxHeld) release_oldest();
}

void CallCensor::release_until(int64_t now_ns) {
  for (auto held = held_.rbegin(); held != held_.rend() && held->since_ns == 0; ++held)
    held->since_ns = now_ns;
  while (!held_.empty()) {
    const Enter* enter = std::get_if<Enter>(&held_.front().event);
    const bool awaits_callees = enter != nullptr && enter->is_open && !enter->arguments.bytes.empty();
    if (now_ns - held_.front().since_ns < (awaits_callees ? kOpenCallDelayNs : kDelayNs)) return;
    release_oldest();
  }
}

void CallCensor::release_all() {
  while (!held_.empty()) release_oldest();
}

void CallCensor::release_oldest() {
  Held& held = held_.front();
  if (const Enter* enter = std::get_if<Enter>(&held.event)) {
    sink_.enter(*held.lane, enter->call, masked(enter->arguments));
  } else if (Leave* leave = std::get_if<Leave>(&held.event)) {
    leave->end.result = masked(leave->result);
    sink_.leave(*held.lane, leave->call, leave->end);
  } else {
    std::get<Other>(held.event)(*held.lane);
  }
  held_.pop_front();
  ++released_;
}

Request CallCensor::masked(Request request) const {
  request.path = masks_.path(request.path);
  return request;
}

Values CallCensor::masked(const KeptValues& values) {
  if (values.bytes.empty()) return {};
  text_ = masks_.values({values.bytes, values.render});
  return {text_, [](std::string_view text) { return std::string(text); }};
}

}  // namespace hotprobe::analysis
