#pragma once

#include <memory>

#include "capture/options.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/events/importer.h"

namespace hotprobe::capture {

constexpr std::string_view kEventPipeEngine = "eventpipe";

// Puts a runtime's EventPipe events into a recording as they come. One session brings the events and all new
// code. A second is stopped at once for its list of the code that was there before, so that the names are
// ours even if the process dies. The endpoint and the builder must outlive it.
class EventFeed {
 public:
  EventFeed(dotnet::ipc::Endpoint& endpoint, const Options& options, profile::RecordingBuilder& builder,
            bool may_be_mono = false);
  ~EventFeed();

  // Finds out how the code may be listed, which takes a third of a second. Not on a suspended runtime.
  Result<> prepare_listing();
  // A `runtime_major` of 0 is unknown.
  Result<> start(int runtime_major);
  // After both of the above. A runtime that was suspended at start() needs no list.
  Result<> list_code();

  // Takes in what has arrived. Call it several times a second.
  void poll();
  // Not empty once the session has ended by itself.
  const std::string& interruption() const { return interruption_; }
  size_t waiting() const { return importer_.waiting(); }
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
  Result<std::unique_ptr<Stream>> open(dotnet::ipc::TracingRequest request,
                                       dotnet::nettrace::Handler& handler);
  // False once the stream is over.
  bool read(Stream& stream);
  void end_listing();
  int64_t start_ns(const dotnet::nettrace::TraceInfo& info) const;

  dotnet::ipc::Endpoint& endpoint_;
  Options options_;
  profile::RecordingBuilder& builder_;
  dotnet::events::CodeTable code_;
  uint64_t mono_keywords_;
  std::vector<std::unique_ptr<dotnet::events::Extension>> extensions_;
  dotnet::events::Importer importer_;
  dotnet::eventpipe::SafeRundown rundown_;
  std::unique_ptr<Listing> listing_;
  std::unique_ptr<Stream> events_stream_;
  std::unique_ptr<Stream> listing_stream_;
  int64_t asked_ns_ = 0;
  int64_t answered_ns_ = 0;
  int64_t flushed_ns_ = 0;
  std::string interruption_;
};

}  // namespace hotprobe::capture
