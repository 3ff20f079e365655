// What the viewer shows beside stacks, as the terminal's views have worked it out. Its keys are those of
// web/src/data/answers.ts.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "formats/html_payload.h"

namespace hotprobe::formats {

// Adds to the JSON of that profile.
void add_answers(nlohmann::json& out, const HtmlProfile& profile);

}  // namespace hotprobe::formats
