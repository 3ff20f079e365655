#include "php/rules/frame_rules.h"

#include <array>

#include "analysis/finding.h"

namespace hotprobe::php::rules {
namespace {

using profile::Frame;
using profile::FrameKind;

// PHP's own functions have no file.
bool is_outside_framework(const Frame& frame) {
  return !frame.file.empty();
}

// Where owners are not known, a call of such a function is still part of the user's work.
uint16_t traits_of(const Frame& frame, bool /*is_user*/) {
  return frame.kind == FrameKind::script && frame.owner == profile::Owner::unknown ? analysis::trait::kUser
                                                                                   : 0;
}

analysis::Role role_of(std::string_view name, std::string_view /*module*/) {
  const bool dispatches = name.starts_with("Illuminate\\Pipeline\\") || name.starts_with("Slim\\Routing\\") ||
                          name.starts_with("Symfony\\Component\\HttpKernel\\HttpKernel::");
  return dispatches ? analysis::Role::dispatching : analysis::Role::none;
}

constexpr auto kAdvice = std::to_array<analysis::Advice>({
    {analysis::kind::kOutOfMemory,
     "Work in batches, or free what is done with. Raise memory_limit only if it needs all that at once."},
    {analysis::kind::kSessionLock,
     "Call session_write_close() before the holder's slow work, or start the session with read_and_close."},
});

}  // namespace

analysis::RuntimeRules frame_rules() {
  return {FrameKind::script,
          is_outside_framework,
          traits_of,
          role_of,
          {.id = "php", .name = "PHP", .worker_memory_limit = "memory_limit", .advice = kAdvice}};
}

}  // namespace hotprobe::php::rules
