#include "formats/html.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "formats/html_payload.h"

namespace hotprobe::embedded {
std::string_view report_page();
}

namespace hotprobe::formats {
namespace {

// Set by web/vite.config.ts.
constexpr std::string_view kPayloadPlace = "@PAYLOAD@";

// All foreign text is inside the payload, whose base64 cannot end its element: nothing needs escaping.
Result<std::string> page_with(Result<std::string> made) {
  HP_TRY(const std::string payload, std::move(made));
  const std::string_view page = embedded::report_page();
  const size_t place = page.rfind(kPayloadPlace);
  std::string html;
  html.reserve(page.size() + payload.size() / 3 * 4);
  html += page.substr(0, place);
  html += base64(payload);
  html += page.substr(place + kPayloadPlace.size());
  return html;
}

Result<std::string> page_of(std::span<const HtmlSubject> subjects, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event) {
  return page_with(html_payload(subjects, rules, first_event));
}

}  // namespace

Result<std::string> heap_to_html(std::string_view heap) {
  return page_with(html_payload(fmt::format(R"({{"heap":{}}})", heap)));
}

Result<std::string> to_html(const profile::Recording& recording, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event) {
  return page_of(std::array{HtmlSubject{&recording}}, rules, first_event);
}

Result<std::string> to_html(const HtmlSubject& subject, analysis::FrameRules rules,
                            std::optional<profile::Event> first_event) {
  return page_of({&subject, 1}, rules, first_event);
}

Result<std::string> to_html_diff(const HtmlSubject& before, const HtmlSubject& after,
                                 analysis::FrameRules rules, std::optional<profile::Event> first_event) {
  return page_of(std::array{after, before}, rules, first_event);
}

}  // namespace hotprobe::formats
