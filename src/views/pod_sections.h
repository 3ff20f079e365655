// The reports of several pods: one under the other, or in one JSON array.
#pragma once

#include "views/page.h"

namespace hotprobe::views {

// Makes "pod" the first key of a JSON object.
std::string with_pod_key(std::string_view json, std::string_view pod);

// `lines` are whole lines, of text or of JSON.
std::string with_pod_in_each_line(std::string_view lines, std::string_view pod, bool json);
std::string sum_of_pods(size_t count);

class PodSections {
 public:
  // Unless there are `several`, a report is printed as it is.
  PodSections(bool several, bool json) : several_(several), json_(json) {}

  // `report` is a JSON object or the text of a page.
  Result<> add(const std::string& pod, const std::string& container, std::string_view report);
  Result<> finish() const;

 private:
  bool several_;
  bool json_;
  size_t count_ = 0;
};

}  // namespace hotprobe::views
