#include "php/rules/frame_rules.h"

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

}  // namespace

analysis::RuntimeRules frame_rules() {
  return {FrameKind::script, is_outside_framework, traits_of};
}

}  // namespace hotprobe::php::rules
