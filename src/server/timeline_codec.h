// A prepared recording as a small blob. Its frames, stacks and processes are left to the store's
// dictionaries.
#pragma once

#include <functional>
#include <span>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::server {

// `stack_ids` has the store's id for each entry of recording.stacks; only those with samples are read.
Result<std::string> encode_timeline(const profile::Recording& recording, std::span<const uint64_t> stack_ids);

struct Timeline {
  profile::Recording recording;     // without frames, stacks and processes
  std::vector<uint64_t> stack_ids;  // Sample::stack is an index into this
};
Result<Timeline> decode_timeline(std::string_view blob);

// Far cheaper: only the samples, of which time and thread mean nothing.
Result<Timeline> decode_timeline_weights(std::string_view blob);

// These rarely change from one profile of a series to the next, so a store keeps each text once.
Result<std::string> encode_processes(const std::vector<profile::Process>& processes);
Result<std::vector<profile::Process>> decode_processes(std::string_view bytes);

// Equal frames, and equal labels, have equal bytes. Damaged bytes give empty fields.
void append_frame(std::string& out, const profile::Frame& frame);
profile::Frame decode_frame(std::string_view bytes);
std::string encode_labels(const profile::Labels& labels);
profile::Labels decode_labels(std::string_view bytes);

// Appends a total as one sample, or as several if the count does not fit into one.
void append_total(profile::Recording& recording, profile::Sample sample, uint64_t count);

}  // namespace hotprobe::server
