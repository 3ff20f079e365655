#pragma once

#include <memory>

#include "dotnet/context/application.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/sampler_guard.h"
#include "dotnet/events/importer.h"
#include "dotnet/live/event_lane.h"
#include "profile/shared_names.h"
#include "runtime/sources.h"

namespace hotprobe::dotnet::live {

// Puts a runtime's EventPipe events into a recording as they come. One session brings all new code, and each
// kind of event that can come in storms has a lane. One more is stopped at once for its list of the code that
// was there before, so that the names are ours even if the process dies. The endpoint and the builder must
// outlive it.
class EventFeed : public hotprobe::runtime::EventSource {
 public:
  struct Runtime {
    int major = 0;         // 0 if unknown
    double cpu_limit = 0;  // in cores; 0 if unknown, and then all that it has count
    bool may_be_mono = false;
    // MonoVM, on phones and in browsers, spreads one event over two providers. So all are in one session
    // there.
    bool is_desktop = true;
    std::function<std::optional<int64_t>()> read_cpu_ns;             // empty if the process is out of sight
    FindLine find_line;                                              // likewise
    std::function<context::Application(int64_t timeout_ns)> survey;  // likewise
    bool is_sampled_by_eventpipe = false;         // for wall time, where no engine can reach it
    std::shared_ptr<ipc::Endpoint> own_endpoint;  // kept as long as the feed; may be null
  };
  EventFeed(ipc::Endpoint& endpoint, const Runtime& runtime, const hotprobe::runtime::Options& options,
            profile::RecordingBuilder& builder);
  ~EventFeed() override;

  // Finds out how the code may be listed, which takes a third of a second. Not on a suspended runtime.
  Result<> prepare_listing();

  std::string_view name() const override { return profile::kEventsEngine; }
  Result<> start() override;
  // Only after prepare_listing(); the late one prepares by itself.
  Result<> list_code() override;
  void list_code_late() override;
  void poll(int64_t sampling_ns) override;
  int64_t delay_ns() const override;
  int64_t account() override;
  profile::Interruption interruption() const override { return interruption_; }
  size_t waiting() const override;
  void flush() override;
  void request_stop() override;
  bool finish(int64_t end_ns) override;

 private:
  struct Stream;
  class Listing;
  bool needs_names() const;
  Result<uint32_t> choose_buffer_mb() const;
  Result<std::unique_ptr<Stream>> open(const ipc::TracingRequest& request, nettrace::Handler& handler);
  // False once the stream is over.
  bool read(Stream& stream);
  void end_listing();
  EventLane::Foreign plan_requests();
  Result<> open_lanes(uint32_t buffer_mb);
  double cpu_limit() const;
  int64_t start_ns(const nettrace::TraceInfo& info) const;

  ipc::Endpoint& endpoint_;
  Runtime runtime_;
  events::Wanted wanted_;
  double max_overhead_;
  bool force_;
  bool leaves_filter_;
  profile::RecordingBuilder& builder_;
  CodeMap code_;
  uint64_t mono_keywords_;
  std::vector<std::unique_ptr<events::Extension>> extensions_;
  events::Importer importer_;
  events::CostMeter meter_;
  EventBudget budget_;
  std::vector<std::unique_ptr<EventLane>> lanes_;
  std::unique_ptr<eventpipe::PauseWatch> pause_watch_;
  eventpipe::SafeRundown rundown_;
  std::unique_ptr<Listing> listing_;
  std::unique_ptr<events::CostMeter> listing_meter_;
  std::unique_ptr<Stream> events_stream_;
  std::unique_ptr<Stream> listing_stream_;
  context::Application application_;
  bool is_prepared_ = false;
  int64_t asked_ns_ = 0;
  int64_t answered_ns_ = 0;
  int64_t flushed_ns_ = 0;
  int64_t cost_ns_ = 0;
  int64_t accounted_pauses_ns_ = 0;
  profile::Interruption interruption_;
};

}  // namespace hotprobe::dotnet::live
