#pragma once

#include <vector>

#include "base/bytes.h"
#include "profile/calls.h"

namespace hotprobe::php::trace {

// Turns the records of one process into calls. Whatever the bytes say, the sink gets calls that nest, times
// that never run backwards, and no more than kMaxDepth open calls.
class Decoder {
 public:
  // Records before the start of `session` are an earlier reader's, and are skipped. `dropped_before` is the
  // file's count of dropped calls at that start.
  Decoder(profile::Lane lane, uint64_t session, uint64_t dropped_before, profile::CallNames& names,
          profile::CallSink& sink);

  // Decodes the whole records that start before `start_limit`, and returns their size; nothing if one is
  // damaged.
  std::optional<size_t> feed(std::string_view bytes, size_t start_limit = SIZE_MAX);

  // The ring is empty as of that time.
  void reach(int64_t time_ns);
  // Ends what is open, and the lane. `dropped_calls` is the file's count.
  void finish(int64_t time_ns, uint64_t dropped_calls);

  // When the process acted on the switch; 0 if it has not.
  int64_t first_start_ns() const { return first_start_ns_; }

 private:
  struct OpenCall {
    profile::Call call;
    int64_t callees_ns = 0;
  };

  bool decode(std::string_view record);
  void begin_request(ByteReader& reader);
  void end_request(profile::RequestEnd end);
  void define_function(ByteReader& reader);
  void define_file(ByteReader& reader);
  void enter(ByteReader& reader);
  void exit(ByteReader& reader);
  void pop(profile::CallEnd end);
  void count_drops(uint64_t dropped_calls);
  int64_t advance(int64_t monotonic_ns);

  profile::Lane lane_;
  uint64_t session_;
  uint64_t dropped_;
  profile::CallNames& names_;
  profile::CallSink& sink_;

  std::vector<const profile::Callee*> functions_;
  std::vector<std::string_view> files_;
  std::optional<profile::Request> request_;
  std::vector<OpenCall> stack_;
  uint64_t clock_offset_ = 0;  // wraps around
  int64_t time_ns_ = 0;
  int64_t first_start_ns_ = 0;
};

}  // namespace hotprobe::php::trace
