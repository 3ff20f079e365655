#pragma once

#include <memory>

#include "capture/event_lane.h"
#include "capture/options.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/sampler_guard.h"
#include "dotnet/events/importer.h"

namespace hotprobe::capture {

constexpr std::string_view kEventPipeEngine = "eventpipe";

// Puts a runtime's EventPipe events into a recording as they come. One session brings all new code, and each
// kind of event that can come in storms has a lane. One more is stopped at once for its list of the code that
// was there before, so that the names are ours even if the process dies. The endpoint and the builder must
// outlive it.
class EventFeed {
 public:
  struct Runtime {
    int major = 0;         // 0 if unknown
    double cpu_limit = 0;  // in cores; 0 if unknown, and then all that it has count
    bool may_be_mono = false;
    // MonoVM, on phones and in browsers, spreads one event over two providers. So all are in one session
    // there.
    bool is_desktop = true;
    std::function<std::optional<int64_t>()> read_cpu_ns;  // empty if the process is out of sight
    dotnet::events::FindLine find_line;                   // likewise
  };
  EventFeed(dotnet::ipc::Endpoint& endpoint, const Runtime& runtime, const Options& options,
            profile::RecordingBuilder& builder);
  ~EventFeed();

  // Finds out how the code may be listed, which takes a third of a second. Not on a suspended runtime.
  Result<> prepare_listing();
  Result<> start();
  // After both of the above. A runtime that was suspended at start() needs no list.
  Result<> list_code();
  // The same, with prepare_listing() unless that is `prepared`, for which a failure is only a note.
  void list_code_late(bool prepared = false);

  // Takes in what has arrived. `sampling_ns` is what the other sources have cost since the last call.
  void poll(int64_t sampling_ns = 0);
  // How soon to poll again.
  int64_t delay_ns() const;
  // Adds what the events have cost since the last call to the builder's chunk, and returns it.
  int64_t account();
  // Set once the session has ended by itself.
  const profile::Interruption& interruption() const { return interruption_; }
  size_t waiting() const;
  // Just before each cut of the builder but the last.
  void flush();

  // Returns at once, so that other sources can stop at the same moment.
  void request_stop();
  // Takes in the last events. False if the runtime has not confirmed the end.
  bool finish(int64_t end_ns);

 private:
  struct Stream;
  class Listing;
  bool needs_names() const;
  Result<uint32_t> choose_buffer_mb() const;
  Result<std::unique_ptr<Stream>> open(const dotnet::ipc::TracingRequest& request,
                                       dotnet::nettrace::Handler& handler);
  // False once the stream is over.
  bool read(Stream& stream);
  void end_listing();
  Result<> open_lanes(uint32_t buffer_mb);
  double cpu_limit() const;
  int64_t start_ns(const dotnet::nettrace::TraceInfo& info) const;

  dotnet::ipc::Endpoint& endpoint_;
  Runtime runtime_;
  Options options_;
  profile::RecordingBuilder& builder_;
  dotnet::events::CodeTable code_;
  uint64_t mono_keywords_;
  std::vector<std::unique_ptr<dotnet::events::Extension>> extensions_;
  dotnet::events::Importer importer_;
  dotnet::events::CostMeter meter_;
  EventBudget budget_;
  std::vector<std::unique_ptr<EventLane>> lanes_;
  std::unique_ptr<dotnet::eventpipe::PauseWatch> pause_watch_;
  dotnet::eventpipe::SafeRundown rundown_;
  std::unique_ptr<Listing> listing_;
  std::unique_ptr<dotnet::events::CostMeter> listing_meter_;
  std::unique_ptr<Stream> events_stream_;
  std::unique_ptr<Stream> listing_stream_;
  int64_t asked_ns_ = 0;
  int64_t answered_ns_ = 0;
  int64_t flushed_ns_ = 0;
  int64_t cost_ns_ = 0;
  int64_t accounted_pauses_ns_ = 0;
  profile::Interruption interruption_;
};

}  // namespace hotprobe::capture
