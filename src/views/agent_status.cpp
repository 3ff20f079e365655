#include "views/agent_status.h"

#include <algorithm>

#include "base/text.h"
#include "views/json.h"
#include "views/page.h"

namespace hotprobe::views {
namespace {

std::string runtime_name(runtime::Drivers drivers, const std::string& id) {
  const auto driver = std::ranges::find(drivers, id, &runtime::Driver::id);
  return driver != drivers.end() ? std::string((*driver)->name) : id;
}

Table process_table(runtime::Drivers drivers, const Json& processes) {
  Table table{.columns = {{"PID"},
                          {"RUNTIME", Fit::text},
                          {"SERVICE", Fit::text},
                          {"POD", Fit::text},
                          {"SAMPLES"},
                          {"STATE", Fit::text}}};
  for (const Json& process : processes) {
    const std::string state = process.at("state");
    if (state == "in-pool") continue;
    const Style style = state == "profiling"                     ? Style::good
                        : state == "failed" || state == "paused" ? Style::bad
                                                                 : Style::plain;
    table.rows.push_back(
        {process.at("pid").dump(),
         runtime_name(drivers, process.value("runtime", "")) + " " + process.value("version", ""),
         process.value("service", ""), process.at("labels").value("pod", ""),
         format_count(process.at("samples")), Cell(state, style)});
  }
  return table;
}

// In lines of their own, because they are long and must not be cut.
void add_reasons(Page& page, const Json& status) {
  std::vector<std::string> lines;
  size_t in_pools = 0;
  for (const Json& process : status.at("processes")) {
    const std::string why = process.value(process.at("state") == "profiling" ? "note" : "reason", "");
    if (process.at("state") == "in-pool") {
      ++in_pools;
    } else if (!why.empty()) {
      lines.push_back(fmt::format("{} {}: {}", process.at("pid").dump(), process.value("state", ""), why));
    }
  }
  if (in_pools > 0) lines.push_back(fmt::format("{} PHP workers go with their masters.", in_pools));
  if (const Json& count = status.at("scan").at("unreadable"); count != 0) {
    const Json& first = status.at("unreadable").at(0);
    lines.push_back(fmt::format("{} processes could not be examined, such as {}: {}", count.dump(),
                                first.at("pid").dump(), first.value("reason", "")));
  }
  if (!lines.empty()) page.gap();
  for (const std::string& line : lines) page.line({line});
}

}  // namespace

Result<> print_agent_status(runtime::Drivers drivers, const std::string& text, bool json) {
  const Json status = Json::parse(text, nullptr, false);
  if (!status.is_object()) return fail("the agent has not written its status yet");
  if (json) return print_result(text);

  Page page;
  const Json& api = status.at("kubernetes");
  if (api.at("state") != "off") {
    page.line({Cell("kubernetes: ", Style::strong),
               fmt::format("{}, {} pods ", api.value("state", ""), api.at("pods").dump()),
               Cell(api.value("error", ""), Style::bad)});
  }
  for (const Json& to : status.at("destinations")) {
    page.line({Cell(to.value("name", "") + ": ", Style::strong),
               fmt::format("{}, {} sent, {} in the spool, {} dropped ", to.value("url", ""),
                           to.at("sent").dump(), to.at("spooled").dump(), to.at("dropped").dump()),
               Cell(to.value("error", ""), Style::bad)});
  }
  page.gap();
  if (status.at("processes").empty()) {
    page.line({fmt::format("None of {} processes is {}.", status.at("scan").at("processes").dump(),
                           names_of(drivers))});
  } else {
    page.table(process_table(drivers, status.at("processes")));
  }
  add_reasons(page, status);
  return page.print();
}

}  // namespace hotprobe::views
