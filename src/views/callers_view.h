// `report --callers`.
#pragma once

#include "files/runtime_tables.h"
#include "views/summary_view.h"

namespace hotprobe::views {

class CallersView {
 public:
  explicit CallersView(const analysis::SummaryOptions& options)
      : tree_(files::frame_rules(), options.detail) {}

  void add(const profile::Recording& chunk);
  // The summary is of the same chunks. Fails if no method has that name.
  Result<> print(const analysis::Summary& summary, const std::string& method,
                 const ViewOptions& options) const;

 private:
  analysis::CallTree tree_;
  std::map<profile::Event, analysis::NodeTallies> tallies_;
};

}  // namespace hotprobe::views
