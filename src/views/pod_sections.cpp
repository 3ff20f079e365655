#include "views/pod_sections.h"

#include "base/encoding.h"
#include "base/text.h"
#include "views/tables.h"

namespace hotprobe::views {

std::string with_pod_key(std::string_view json, std::string_view pod) {
  return fmt::format(R"({{"pod":{},{})", json_string(pod), json.substr(1));
}

std::string with_pod_in_each_line(std::string_view lines, std::string_view pod, bool json) {
  std::string text;
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    text.append(json ? with_pod_key(line, pod) : fmt::format("{}  {}", pod, line)) += '\n';
  }
  return text;
}

std::string sum_of_pods(size_t count) {
  return "the sum of " + plural(count, "pod");
}

Result<> PodSections::add(const std::string& pod, const std::string& container, std::string_view report) {
  if (!several_) return print_result(report);
  const bool first = count_++ == 0;
  if (json_) return print_result((first ? "[" : ",") + with_pod_key(report, pod));
  Page page;
  page.line({{fmt::format("pod/{}, container {}", pod, container), Style::inverse}});
  return print_result(fmt::format("{}{}{}", first ? "" : "\n", page.text(), report));
}

Result<> PodSections::finish() const {
  return several_ && json_ ? print_result(count_ == 0 ? "[]\n" : "]\n") : Result<>();
}

}  // namespace hotprobe::views
