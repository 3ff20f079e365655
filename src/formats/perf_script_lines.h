// The lines that `perf script` prints. Which fields they have depends on the recording and on -F.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotprobe::formats::perf_script {

// "php-fpm: pool 4711/4712 [003] 654.697613:    5025125 cpu-clock:ppp: REST"
struct Header {
  std::string_view command;
  uint32_t pid = 0;
  uint32_t thread = 0;
  std::optional<int64_t> time_ns;
  std::optional<int64_t> period;
  std::string_view event;  // without its last colon; may be empty
  std::string_view rest;   // the leaf of a sample without a call graph, or a tracepoint's fields

  // Without either, too little sets it apart from other text.
  bool is_certain() const { return time_ns || !event.empty(); }
};
std::optional<Header> parse_header(std::string_view line);

// "    11b0 main+0x1b (/usr/bin/app)"
struct Call {
  std::string_view address;
  std::string_view symbol;  // without its offset; may be empty
  std::string_view file;    // may be empty
};
std::optional<Call> parse_call(std::string_view line);

}  // namespace hotprobe::formats::perf_script
