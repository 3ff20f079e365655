#pragma once

#include "dotnet/ipc/local_view.h"
#include "dotnet/live/event_feed.h"
#include "profile/chunk_source.h"
#include "profile/shared_names.h"

namespace hotprobe::dotnet::live {

// A runtime of which we have only a connection: behind a diagnostic port, or on a device. EventPipe's own
// sampler gives the wall time, and there is no cpu time. The endpoint must outlive it.
class EndpointCapture : public profile::ChunkSource {
 public:
  struct Runtime {
    ipc::Peer peer;
    bool resumes = true;  // if it is suspended
  };

  static Result<std::unique_ptr<EndpointCapture>> start(const Runtime& runtime,
                                                        const hotprobe::runtime::Options& options);

  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override;
  profile::Recording cut() override;
  profile::Recording stop() override;
  std::string_view engine() const override { return profile::kEventsEngine; }
  uint64_t samples_so_far() const override { return builder_.samples_so_far() + feed_.waiting(); }
  std::vector<std::string> take_new_notes() override { return builder_.take_new_notes(); }

 private:
  EndpointCapture(const Runtime& runtime, const hotprobe::runtime::Options& options);
  profile::Recording cut_at(int64_t time_ns);

  std::vector<std::string> own_;
  profile::RecordingBuilder builder_;
  EventFeed feed_;
  profile::Interruption interruption_;
};

}  // namespace hotprobe::dotnet::live
