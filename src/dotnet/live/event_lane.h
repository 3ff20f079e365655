#pragma once

#include <functional>
#include <memory>

#include "dotnet/eventpipe/session.h"
#include "dotnet/events/cost_meter.h"
#include "dotnet/events/importer.h"
#include "dotnet/live/event_budget.h"
#include "dotnet/live/window_weights.h"

namespace hotprobe::dotnet::live {

// How long a runtime may take to answer a command.
constexpr int64_t kAnswerNs = 10 * kSecond;

// One kind of event, in a session of its own, so that it can be thinned alone. That session stays open while
// the budget allows. After that there is one for each window, and a window's samples also stand for the gaps
// around it. Everything that it is given must outlive it.
class EventLane {
 public:
  struct Shared {
    ipc::Endpoint& endpoint;
    profile::RecordingBuilder& builder;
    CodeMap& code;
    EventBudget& budget;
    int runtime_major = 0;
    uint32_t buffer_mb = 0;
    double max_overhead = 0;
    std::function<std::optional<int64_t>()> read_cpu_ns;  // of the whole process; may be empty
  };

  // For events that are not the runtime's own, and need no stacks.
  struct Foreign {
    std::vector<ipc::Provider> providers;
    std::unique_ptr<events::Extension> extension;
  };

  // `index` is its kind in the budget.
  EventLane(const Shared& shared, size_t index, std::string_view name, const events::Wanted& wanted,
            Foreign foreign);
  ~EventLane();

  Result<> open(Deadline deadline);
  // Takes in what has arrived, and ends a window whose time is over.
  void poll(double cpu_limit);
  bool wants_to_open() const { return !stream_ && !refresher_ && due_ns_ <= unix_ns(); }
  // When it next needs poll() or open().
  int64_t due_ns() const;
  // Since the last call.
  int64_t take_cost_ns() { return std::exchange(cost_ns_, 0); }
  size_t waiting() const { return importer_.waiting(); }

  void look_up_lines() { importer_.look_up_lines(); }
  void flush(bool names_ready);
  void request_stop();
  // False if the runtime has not confirmed the end. Unless it `answers`, that is not waited for.
  bool finish(int64_t end_ns, double cpu_limit, bool answers);

 private:
  struct Stream;
  using Moment = WindowWeights::Moment;
  Moment now() const;
  void read();
  Result<> take_in(std::string_view bytes);
  events::CostMeter::Reading charge();
  void end_stream(double cpu_limit);
  void note_windows();
  bool missed_work() const;
  void refresh_keywords();

  Shared shared_;
  size_t index_;
  std::string_view name_;
  events::Wanted wanted_;
  Foreign foreign_;
  events::Importer importer_;
  events::CostMeter meter_;
  std::unique_ptr<Stream> stream_;
  std::optional<eventpipe::Session> refresher_;
  bool has_stale_keywords_ = false;
  int64_t window_ns_ = 0;  // of the open session or the next; 0 for no limit
  int64_t due_ns_ = kForEver;
  int64_t cost_ns_ = 0;
  std::optional<Moment> before_window_;
  WindowWeights weights_{[this](double factor) { importer_.scale_last_stream(factor); }};
};

}  // namespace hotprobe::dotnet::live
