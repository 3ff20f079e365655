// What `why` prints, and `watch` saves.
#pragma once

#include <span>

#include "analysis/summary.h"
#include "views/page.h"

namespace hotprobe::views {

// One process, or one pool.
struct Examined {
  std::string name;  // of a replica
  const analysis::Summary* summary = nullptr;
  // The words by which a command line names them; empty if that is not known.
  std::vector<std::string> recording;
  std::vector<std::string> target;
};

// Both take at least one. A finding that several have is given once.
Page why_page(std::span<const Examined> all, Terminal terminal);
std::string why_json(std::span<const Examined> all);

// A few lines, or one of JSON, for an event that has been saved.
std::string event_gist(const analysis::Summary& summary, const std::string& folder, const std::string& pod,
                       bool json);

}  // namespace hotprobe::views
