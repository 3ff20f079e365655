#pragma once

#include "profile/interning.h"
#include "profile/validate.h"

namespace hotprobe::formats {

// Weights are whole numbers, so numbers without a unit are scaled if any has a fraction.
constexpr int64_t kFractionsScale = 1000;
constexpr std::string_view kFractionsNote = "the counts had fractions, and are multiplied by 1,000";

// Begins a note that names what a file holds and a recording cannot.
constexpr std::string_view kLeftOutNote = "left out are ";
profile::Note left_out_note(std::string_view what, const std::vector<std::string>& names);

// Of a unit of time, by its name.
std::optional<int64_t> nanoseconds_in(std::string_view unit);

// A few bytes of a file can stand for a long name or a deep stack, so all that is made of it counts against a
// limit.
class ImportBudget {
 public:
  Result<> spend(size_t bytes);

 private:
  size_t spent_bytes_ = 0;
};

// Builds a Recording from another tool's file.
class ImportedProfile {
 public:
  profile::Recording& recording() { return recording_; }

  // Repairs the frame's text, and gives it a kind by its name unless it has one.
  Result<profile::FrameId> add_frame(profile::Frame frame);
  Result<profile::StackId> add_callee(profile::StackId caller, profile::FrameId frame, size_t depth);
  Result<profile::LabelSetId> add_labels(
      const std::vector<std::pair<std::string_view, std::string_view>>& labels);
  Result<> add_sample(const profile::Sample& sample);

  // For a file with a time axis, which starts at 0. All threads belong to the one process, and live from
  // their first sample to their last.
  void set_process(std::string_view name, uint32_t pid);
  Result<profile::ThreadIndex> add_thread(std::string_view name, uint32_t os_id);

  Result<profile::Recording> finish() &&;

 private:
  Result<> spend(size_t bytes) { return budget_.spend(bytes); }
  void set_lifetimes();

  profile::Recording recording_;
  profile::FrameIndex frames_;
  profile::StackIndex stacks_;
  std::map<profile::Labels, profile::LabelSetId> label_sets_{{{}, profile::kNoLabels}};
  ImportBudget budget_;
};

}  // namespace hotprobe::formats
