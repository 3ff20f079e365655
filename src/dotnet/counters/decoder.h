#pragma once

#include <set>

#include "dotnet/counters/query.h"
#include "dotnet/counters/reading.h"
#include "dotnet/nettrace/payload.h"

namespace hotprobe::dotnet::counters {

// Turns the events of a session that asked for `query` into readings. Where a Meter and an EventSource share
// a name and no counters are named, only the Meter's are given.
class Decoder : public nettrace::Handler {
 public:
  explicit Decoder(Query query) : query_(std::move(query)), states_(query_.sources.size()) {}

  // Both since the last call. Each problem is given once.
  std::vector<Reading> take_readings() { return std::exchange(readings_, {}); }
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

  // A sentence for each source or named counter that has given nothing so far.
  std::vector<std::string> explain_silence() const;
  // Whether anything that was asked for exists, with or without a value yet.
  bool found_any() const;

  void on_start(const nettrace::TraceInfo& info) override { info_ = info; }
  void on_event(const nettrace::Event& event) override;
  void on_loss(int64_t ticks, uint64_t count) override;

 private:
  struct SourceState {
    std::set<std::string> offered;     // its counters and instruments, wanted or not
    std::set<std::string> given;       // those with a reading, in lower case
    std::set<std::string> unreadable;  // those with a value that is no number, in lower case
    std::set<std::string>
        relative;  // instruments that are told their changes, and are never asked their level
    bool has_meter = false;
  };

  std::optional<size_t> index_of(std::string_view source) const;
  void add_event_counter(size_t source, const nettrace::Value& payload, int64_t time_ns);
  void add_meter_event(std::string_view event, const nettrace::Value& payload, int64_t time_ns);
  void add_meter_value(std::string_view event, const nettrace::Value& payload, size_t source,
                       int64_t time_ns);
  void add_meter_problem(std::string_view event, const nettrace::Value& payload);
  void add_quantiles(size_t source, const Reading& reading, std::string_view quantiles);
  void add_text(size_t source, Reading reading, std::string_view text);
  void add(size_t source, Reading reading, double value);
  void report_unreadable(size_t source, const std::string& name, std::string_view text);
  void report(std::string problem);
  std::string explain_absence(const Source& source) const;

  Query query_;
  std::vector<SourceState> states_;  // as query_.sources
  nettrace::TraceInfo info_;
  std::set<std::string> meters_;  // all that the process has
  bool meters_refused_ = false;
  std::vector<Reading> readings_;
  std::vector<std::string> problems_;
  std::set<std::string> reported_;
};

}  // namespace hotprobe::dotnet::counters
