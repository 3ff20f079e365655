#include "views/checkup_view.h"

#include "base/text.h"
#include "views/page.h"

namespace hotprobe::views {
namespace {

using Status = runtime::Check::Status;
constexpr size_t kDetailIndent = 9;

Cell mark_of(Status status) {
  if (status == Status::ok) return {"ok       ", Style::good};
  return status == Status::warning ? Cell("warning  ", Style::warning) : Cell("FAILED   ", Style::bad);
}

std::string verdict_of(const runtime::Checkup& checkup) {
  return fmt::format("hotprobe record will {}.",
                     checkup.engine.empty() ? "not work until this is fixed" : checkup.outlook);
}

}  // namespace

std::string checkup_page(const runtime::Checkup& checkup) {
  Page page;
  for (const runtime::Check& check : checkup.checks) {
    std::string_view detail = check.detail;
    page.line(
        {mark_of(check.status), {check.name + ": ", Style::strong}, std::string(take_until(detail, '\n'))});
    while (!detail.empty()) page.line({std::string(take_until(detail, '\n'))}, kDetailIndent);
    if (!check.fix.empty()) page.line({{"Fix: ", Style::accent}, check.fix}, kDetailIndent);
  }
  page.gap();
  page.line({{verdict_of(checkup), Style::strong}});
  return page.text();
}

}  // namespace hotprobe::views
