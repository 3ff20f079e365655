// All that the analyses know of a runtime: what its frames say about a thread, and its words.
#pragma once

#include <span>

#include "profile/recording.h"

namespace hotprobe::analysis {

namespace trait {
enum : uint16_t {
  kUser = 1 << 0,
  kPoolThread = 1 << 1,
  kCode = 1 << 2,  // any frame but a marker
  kServiceLoop = 1 << 3,
  kCallback = 1 << 4,  // a service loop has found work
  kAwaitsWork = 1 << 5,
  kTaskWait = 1 << 6,
  kLockWait = 1 << 7,
  kSpinWait = 1 << 8,
  kOtherWait = 1 << 9,
  kAsyncMain = 1 << 10,
  kPolling = 1 << 11,
  kFramework = 1 << 12,
  kRuntimeLibrary = 1 << 13,
  kPackage = 1 << 14,
  kSeeksWork = 1 << 15,
};
}  // namespace trait

// What a library's method is about. Of several on a stack, the last in this list counts.
enum class Role : uint8_t {
  none,
  semaphore,
  database,
  http,
  connection,  // it gets one from a pool
  connecting,  // it makes a new one
  throwing,
  compiling,
  dispatching,  // it hands a request on, so what follows is not its caller's work
};

struct Advice {
  std::string_view kind;  // of a finding
  std::string_view text;
};

struct RuntimeWords {
  std::string_view id;    // as in Process::runtime
  std::string_view name;  // for people
  std::string_view worker_memory_limit = "the memory limit";
  std::span<const Advice> advice;  // in place of the general one
};

struct RuntimeRules {
  profile::FrameKind kind;  // of the code that it runs
  // For a frame of that kind: whether it is the user's or a package's.
  bool (*is_outside_framework)(const profile::Frame& frame);
  // For a frame of any kind, since an imported one may have only a name. It is not asked about a package's.
  uint16_t (*traits_of)(const profile::Frame& frame, bool is_user);
  // By the name of a method, or of a type that is awaited. May be null.
  Role (*role_of)(std::string_view name, std::string_view module) = nullptr;
  RuntimeWords words;
};

// Those of every runtime apply to every recording, which may be merged from several.
using FrameRules = std::span<const RuntimeRules>;

}  // namespace hotprobe::analysis
