// The HTML report: one file that holds the viewer of web/ and its data.
#pragma once

#include <string>

#include "analysis/frame_rules.h"
#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::analysis {
enum class Basis : uint8_t;
}

namespace hotprobe::formats {

struct HtmlSubject {
  const profile::Recording* recording = nullptr;
  std::string label;                    // names a side of a comparison; usually its file's name
  std::optional<analysis::Basis> wish;  // of the later side: what to compare it by
};

// The page holds every event, and opens with `first_event` if the recording has it.
Result<std::string> to_html(const profile::Recording& recording, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event = std::nullopt);
Result<std::string> to_html_diff(const HtmlSubject& before, const HtmlSubject& after,
                                 analysis::FrameRules rules,
                                 std::optional<profile::Event> first_event = std::nullopt);

}  // namespace hotprobe::formats
