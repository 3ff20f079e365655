#pragma once

#include "analysis/summary.h"
#include "files/runtime_tables.h"
#include "views/page.h"

namespace hotprobe::views {

// What `top` shows, and what its keys do.
class TopView {
 public:
  explicit TopView(profile::Event event, const analysis::SummaryOptions& options = {})
      : event_(event), options_(options), live_(files::frame_rules(), options) {}

  void add(const profile::Recording& chunk) { live_.add(chunk); }
  void press(char key);
  void reset();
  const analysis::Summary& summary() const { return paused_ ? *paused_ : live_; }

  // Fits the terminal's height. Without a terminal it has a fixed length, and no line about keys.
  Page render(const Terminal& terminal) const;

 private:
  void add_keys(Page& page) const;
  void add_method_table(Page& page, size_t rows) const;

  profile::Event event_;
  analysis::SummaryOptions options_;
  analysis::Summary live_;
  std::optional<analysis::Summary> paused_;  // sampling goes on behind it
  bool by_total_ = false;
  bool threads_only_ = false;
};

}  // namespace hotprobe::views
