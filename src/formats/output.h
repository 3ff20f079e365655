// What the writers of all formats share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::formats {

// Takes a file piece by piece: text formats can be far larger than the recording.
using Sink = std::function<Result<>(std::string_view bytes)>;

// Gathers small pieces into large writes. After a failure it drops the rest, and finish() reports it.
class BufferedSink {
 public:
  explicit BufferedSink(const Sink& sink) : sink_(sink) {}
  void write(std::string_view text);
  bool failed() const { return !status_; }
  Result<> finish();

 private:
  void flush();

  const Sink& sink_;
  std::string buffer_;
  Result<> status_;
};

// The events that have samples, cpu first; only `chosen` if there is one.
std::vector<profile::Event> events_to_write(const profile::Recording& recording,
                                            std::optional<profile::Event> chosen);

// The samples of one event, by thread and then in their order in the recording.
using SampleList = std::vector<const profile::Sample*>;
std::map<profile::ThreadIndex, SampleList> samples_by_thread(const profile::Recording& recording,
                                                             profile::Event event);

std::string thread_title(const profile::Recording& recording, profile::ThreadIndex thread);
std::string recording_title(const profile::Recording& recording);

// Stands for a sample without frames, in formats that cannot hold one.
constexpr std::string_view kUnknownName = "[unknown]";

}  // namespace hotprobe::formats
