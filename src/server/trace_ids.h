// A store finds a trace by a short key of its id. Whatever else has that key is told apart afterwards.
#pragma once

#include "profile/recording.h"

namespace hotprobe::server {

// Keys are stored: never change how they are made.
constexpr uint32_t trace_key(uint64_t number) {
  return static_cast<uint32_t>(number ^ number >> 32);
}

// Sorted, and each once.
std::vector<uint32_t> trace_keys_of(const profile::Recording& recording);

// Leaves only the samples and requests of that trace, and returns whether it has any.
bool keep_trace(profile::Recording& recording, uint64_t number);

}  // namespace hotprobe::server
