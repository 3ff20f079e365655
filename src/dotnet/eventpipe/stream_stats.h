#pragma once

#include <algorithm>
#include <map>

#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::eventpipe {

// Counts what a stream holds while it passes.
class StreamStats : nettrace::Handler {
 public:
  // `observer` sees the events too.
  explicit StreamStats(nettrace::Handler* observer = nullptr) : observer_(observer) {}
  StreamStats(const StreamStats&) = delete;
  StreamStats& operator=(const StreamStats&) = delete;

  // After a corrupt block it counts only bytes.
  void add(std::string_view bytes);

  uint64_t bytes() const { return bytes_; }
  uint64_t events() const { return events_; }
  uint64_t events_of(std::string_view provider) const;
  uint64_t lost_events() const { return reader_.lost_events(); }
  bool has_rundown() const;
  bool is_whole() const { return reader_.finished(); }
  bool is_between_blocks() const { return status_ && last_ticks_ != 0 && reader_.offset() == bytes_; }
  int64_t last_ticks() const { return last_ticks_; }
  const Result<>& status() const { return status_; }

 private:
  void on_start(const nettrace::TraceInfo& info) override;
  void on_event(const nettrace::Event& event) override;
  void on_sequence_point(int64_t ticks) override { last_ticks_ = std::max(last_ticks_, ticks); }

  nettrace::Handler* observer_;
  nettrace::Reader reader_{*this};
  Result<> status_;
  uint64_t bytes_ = 0;
  uint64_t events_ = 0;
  int64_t last_ticks_ = 0;
  std::map<std::string, uint64_t, std::less<>> by_provider_;
};

}  // namespace hotprobe::dotnet::eventpipe
