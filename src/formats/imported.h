#pragma once

#include "profile/interning.h"
#include "profile/validate.h"

namespace hotprobe::formats {

// Builds a Recording from another tool's file. A few bytes of such a file can stand for a long name or a deep
// stack, so everything that is added counts against a limit.
class ImportedProfile {
 public:
  profile::Recording& recording() { return recording_; }

  // Repairs the frame's text, and gives it a kind by its name unless it is `stripped`.
  Result<profile::FrameId> add_frame(profile::Frame frame);
  Result<profile::StackId> add_callee(profile::StackId caller, profile::FrameId frame, size_t depth);
  Result<profile::LabelSetId> add_labels(
      const std::vector<std::pair<std::string_view, std::string_view>>& labels);
  Result<> add_sample(const profile::Sample& sample);

  Result<profile::Recording> finish() &&;

 private:
  Result<> spend(size_t bytes);

  profile::Recording recording_;
  profile::FrameIndex frames_;
  profile::StackIndex stacks_;
  std::map<profile::Labels, profile::LabelSetId> label_sets_{{{}, profile::kNoLabels}};
  size_t spent_bytes_ = 0;
};

}  // namespace hotprobe::formats
