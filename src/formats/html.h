// The HTML report: one file that holds the viewer of web/ and its data.
#pragma once

#include <string>

#include "analysis/finding.h"
#include "analysis/frame_rules.h"
#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::analysis {
enum class Basis : uint8_t;
}

namespace hotprobe::formats {

struct HtmlSubject {
  const profile::Recording* recording = nullptr;
  std::string label;                                       // its file's name in a comparison, or its service
  std::optional<analysis::Basis> wish;                     // of the later side: what to compare it by
  std::optional<std::vector<analysis::Finding>> findings;  // in place of those that the recording gives
};

// The page holds every event, and opens with `first_event` if the recording has it.
Result<std::string> to_html(const profile::Recording& recording, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event = std::nullopt);
Result<std::string> to_html(const HtmlSubject& subject, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event);
// `heap` is the JSON of that command.
Result<std::string> heap_to_html(std::string_view heap);
Result<std::string> to_html_diff(const HtmlSubject& before, const HtmlSubject& after,
                                 analysis::FrameRules rules,
                                 std::optional<profile::Event> first_event = std::nullopt);

}  // namespace hotprobe::formats
