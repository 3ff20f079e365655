// The viewer's data: a JSON header and columns of numbers, gzipped. web/src/data/decode.ts reads it, and
// web/README.md describes it.
#pragma once

#include <memory>
#include <span>

#include "analysis/summary.h"
#include "formats/html.h"

namespace hotprobe::formats {

// The second subject, if there is one, is what the first is compared with.
Result<std::string> html_payload(std::span<const HtmlSubject> subjects, analysis::FrameRules rules,
                                 std::optional<profile::Event> first_event);

Result<std::string> html_payload(std::string_view header, std::string_view columns = {});

// The samples of one event on one thread, in time order.
struct HtmlSeries {
  profile::Event event = profile::Event::cpu;
  profile::ThreadIndex thread = profile::kNoThread;
  size_t length = 0;

  // A wall sample starts where the last one ended, which costs nothing to say exactly. For the others,
  // nanoseconds would be a third of the file, and noise.
  int64_t time_unit_ns() const { return event == profile::Event::wall ? 1 : 100'000; }
};

struct HtmlProfile {
  const HtmlSubject* subject = nullptr;
  bool timed = false;
  std::vector<HtmlSeries> series;
  std::vector<profile::StackId> nodes;  // in the tree that the profiles share, by stack
  std::vector<std::string> endpoints;   // by label set; empty if there is none
  std::unique_ptr<analysis::Summary> summary;
  std::vector<analysis::TimedRequest> requests;  // the slowest
};

std::string html_header(const analysis::CallTree& tree, size_t leaf_count,
                        std::span<const HtmlProfile> profiles, std::optional<profile::Event> first_event);

}  // namespace hotprobe::formats
