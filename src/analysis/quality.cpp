#include "analysis/quality.h"

namespace hotprobe::analysis {

using namespace profile;

void Quality::add(const Recording& chunk) {
  std::vector<bool> is_truncated(chunk.stacks.size());
  for (StackId id = 1; id < chunk.stacks.size(); ++id) {
    const Stack& stack = chunk.stacks[id];
    is_truncated[id] = stack.caller == kEmptyStack ? chunk.frames[stack.frame].is_truncation_marker()
                                                   : is_truncated[stack.caller];
  }
  for (const Sample& sample : chunk.samples) {
    const FrameKind leaf = sample.stack == kEmptyStack ? FrameKind::unknown
                                                       : chunk.frames[chunk.stacks[sample.stack].frame].kind;
    samples += sample.count;
    if (is_truncated[sample.stack]) truncated += sample.count;
    if (leaf == FrameKind::unknown) unnamed += sample.count;
    if (leaf == FrameKind::stripped) stripped += sample.count;
  }
  for (const Loss& loss : chunk.losses) lost += loss.count;
  partial = partial || !chunk.partial_reason.empty();
}

Quality quality_of(const Recording& recording) {
  Quality quality;
  quality.add(recording);
  return quality;
}

}  // namespace hotprobe::analysis
