#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <variant>

#include "base/clock.h"
#include "profile/calls.h"

namespace hotprobe::analysis {

// Passes calls on late, and masks their values only then: a value is often known to be a secret only when a
// later call takes it as $password.
class CallCensor : public profile::CallSink {
 public:
  static constexpr int64_t kDelayNs = 250 * kMillisecond;
  static constexpr int64_t kOpenCallDelayNs = 2 * kSecond;  // its callees are yet to come
  static constexpr size_t kMaxHeld = 200'000;

  struct Masks {
    std::function<std::string(profile::Values)> values;
    std::function<std::string(std::string_view)> path;
  };

  CallCensor(Masks masks, profile::CallSink& sink) : masks_(std::move(masks)), sink_(sink) {}

  // Passes on what has waited long enough. Without it, only what does not fit is passed on.
  void release_until(int64_t now_ns);
  void release_all();

  void begin_request(const profile::Lane& lane, const profile::Request& request) override;
  void end_request(const profile::Lane& lane, const profile::Request& request,
                   const profile::RequestEnd& end) override;
  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void drop(const profile::Lane& lane, int64_t time_ns, uint64_t calls) override;
  void close(const profile::Lane& lane) override;

 private:
  struct KeptValues {
    std::string bytes;
    decltype(profile::Values::render) render;
  };
  struct Enter {
    profile::Call call;
    KeptValues arguments;
    bool is_open;
  };
  struct Leave {
    profile::Call call;
    profile::CallEnd end;
    KeptValues result;
  };
  using Other = std::function<void(const profile::Lane&)>;
  struct Held {
    std::shared_ptr<const profile::Lane> lane;
    std::variant<Enter, Leave, Other> event;
    int64_t since_ns = 0;  // 0 until release_until() has seen it
  };
  struct State {
    std::shared_ptr<const profile::Lane> lane;
    std::vector<uint64_t> open;  // the numbers of their Enter
  };

  void hold(const profile::Lane& lane, std::variant<Enter, Leave, Other> event);
  void release_oldest();
  profile::Request masked(profile::Request request) const;
  profile::Values masked(const KeptValues& values);

  Masks masks_;
  profile::CallSink& sink_;
  profile::PerLane<State> states_;
  std::deque<Held> held_;
  uint64_t released_ = 0;
  std::string text_;
};

}  // namespace hotprobe::analysis
