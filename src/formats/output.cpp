#include "formats/output.h"

#include <set>

namespace hotprobe::formats {

using namespace profile;

void BufferedSink::write(std::string_view text) {
  constexpr size_t kBufferBytes = 256 << 10;
  buffer_ += text;
  if (buffer_.size() >= kBufferBytes) flush();
}

void BufferedSink::flush() {
  if (status_) status_ = sink_(buffer_);
  buffer_.clear();
}

Result<> BufferedSink::finish() {
  flush();
  return status_;
}

std::vector<Event> events_to_write(const Recording& recording, std::optional<Event> chosen) {
  if (chosen) return {*chosen};
  std::set<Event> present;
  for (const Sample& sample : recording.samples) present.insert(sample.event);
  if (present.empty()) return {Event::cpu};
  return {present.begin(), present.end()};
}

std::map<ThreadIndex, SampleList> samples_by_thread(const Recording& recording, Event event) {
  std::map<ThreadIndex, SampleList> threads;
  for (const Sample& sample : recording.samples) {
    if (sample.event == event && sample.weight > 0) threads[sample.thread].push_back(&sample);
  }
  return threads;
}

std::string thread_title(const Recording& recording, ThreadIndex thread) {
  if (thread == kNoThread) return recording.threads.empty() ? "all threads" : "unknown thread";
  const Thread& known = recording.threads[thread];
  return fmt::format("{} ({})", known.name.empty() ? "thread" : known.name, known.os_id);
}

std::string recording_title(const Recording& recording) {
  return recording.processes.empty() ? "profile" : recording.processes.front().command;
}

}  // namespace hotprobe::formats
