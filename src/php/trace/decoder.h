#pragma once

#include <array>
#include <vector>

#include "base/bytes.h"
#include "php/names/frame_namer.h"
#include "php/trace/values.h"
#include "profile/calls.h"
#include "wire/php_queries.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {

// Turns the records of one process into calls. Whatever the bytes say, the sink gets calls that nest, times
// that never run backwards, and no more than kMaxDepth open calls.
class Decoder {
 public:
  // Records before the start of `session` are an earlier reader's, and are skipped. `dropped_before` is the
  // file's count of dropped calls at that start. It adds to `secrets` those that it comes across.
  Decoder(profile::Lane lane, uint64_t session, uint64_t dropped_before, profile::CallNames& names,
          profile::CallSink& sink, KnownSecrets& secrets);

  // Takes whole records. False if one is damaged.
  bool feed(std::string_view bytes);

  // The ring is empty as of that time.
  void reach(int64_t time_ns);
  struct End {
    // What is open is known to have lasted until this time, or until the last record if that is later.
    int64_t open_until_ns = 0;
    bool saw_all_calls = false;  // no filter hid a callee
    uint64_t dropped_calls = 0;  // the file's count
  };
  // Ends what is open, and the lane.
  void finish(const End& end);

  // Names then go by the files that this process sees, and not by their paths alone.
  void use_files_of(const target::Process& process) { namer_ = names::FrameNamer(process); }

  // Whether the innermost call may wait for the lock of a file whose holder is not known yet.
  bool may_await_lock() const;
  void set_lock_holder(std::string_view holder);
  // "GET /cart in pid 12"
  std::string describe() const;

  // When the process acted on the switch; 0 if it has not.
  int64_t first_start_ns() const { return first_start_ns_; }

 private:
  struct OpenCall {
    profile::Call call;
    names::CallSecrets secrets;
    Evidence secret_result = Evidence::none;
    int64_t callees_ns = 0;
    std::string_view lock;  // that it can wait for
  };
  struct Function {
    const profile::Callee* callee = nullptr;
    std::array<Evidence, hotprobe::wire::php::kMaxArguments> secret_arguments{};
    Evidence secret_result = Evidence::none;
    hotprobe::wire::php::Asker asker;
  };

  bool decode(std::string_view record);
  void begin_request(ByteReader& reader);
  void end_request(profile::RequestEnd end, bool saw_all_calls = false);
  void define_function(ByteReader& reader);
  void define_parameters(ByteReader& reader);
  void take_named_value(ByteReader& reader);
  void define_file(ByteReader& reader);
  void enter(ByteReader& reader);
  std::string_view take_query(const Function& function);
  void exit(ByteReader& reader);
  void pop(profile::CallEnd end);
  void count_drops(uint64_t dropped_calls);
  int64_t advance(int64_t monotonic_ns);

  profile::Lane lane_;
  uint64_t session_;
  uint64_t dropped_;
  bool has_gaps_ = false;
  profile::CallNames& names_;
  profile::CallSink& sink_;
  SecretFilter secret_filter_;

  std::vector<Function> functions_;
  std::vector<std::string_view> files_;
  std::optional<profile::Request> request_;
  std::vector<OpenCall> stack_;
  bool is_asked_prepared_ = false;  // it is the text of a statement, and not its name
  std::string asked_;
  uint64_t clock_offset_ = 0;  // wraps around
  int64_t time_ns_ = 0;
  int64_t first_start_ns_ = 0;
  names::FrameNamer namer_;
};

// The size of the whole records that start before `start_limit`; nothing if one has an impossible size.
std::optional<size_t> size_of_whole_records(std::string_view bytes, size_t start_limit);

}  // namespace hotprobe::php::trace
