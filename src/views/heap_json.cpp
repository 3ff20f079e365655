#include "views/heap_json.h"

#include "base/clock.h"
#include "base/text.h"
#include "views/json.h"
#include "views/resident_view.h"

namespace hotprobe::views {
namespace {

using namespace dotnet::heap;
using namespace hotprobe::heap;

template <typename Items, typename Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json type_json(const TypeTotal& total) {
  return {{"name", total.type.name}, {"module", total.type.module}, {"count", total.count},
          {"bytes", total.bytes},    {"retained", total.retained},  {"root", total.type.is_root()},
          {"held", total.held}};
}

Json holder_json(const Holder& holder) {
  return {{"name", holder.type.name},
          {"module", holder.type.module},
          {"retained", holder.retained},
          {"through", holder.collection}};
}

Json heap_dump_json(const DumpInfo& dump) {
  return {{"number", dump.number}, {"time", format_iso8601(dump.unix_ns)}, {"objects", dump.objects},
          {"bytes", dump.bytes},   {"whole", dump.problem.empty()},        {"problem", dump.problem}};
}

Json growth_json(const Growth& row, const files::AllocationSites& sites) {
  Json json{{"name", row.name},
            {"count", row.count},
            {"bytes", row.bytes},
            {"count_change", row.count_change()},
            {"bytes_change", row.bytes_change()}};
  if (const auto found = sites.find(row.name); found != sites.end()) {
    json["allocated_at"] = array_of(found->second, [](const files::AllocationSite& site) {
      return Json{{"bytes", site.bytes}, {"frames", site.frames}};
    });
  }
  return json;
}

Json path_json(const Path& path) {
  return {{"count", path.count},
          {"bytes", path.bytes},
          {"steps", array_of(path.steps, [](const Path::Step& step) {
             return Json{{"name", step.type.name}, {"repeats", step.repeats}, {"internal", step.internal}};
           })}};
}

Json paths_json(const Paths& paths) {
  return {{"types", paths.types},
          {"unreachable", paths.unreachable},
          {"paths", array_of(paths.paths, path_json)}};
}

Json pause_json(const Pause& pause) {
  return {{"pause_ns", pause.duration_ns}, {"pause_goes_on", pause.goes_on}};
}

// Names stay as they are, so that they can be searched for, but for characters that steer a terminal.
std::string harmless_text(const Json& json) {
  const std::string plain = json.dump(2, ' ', false, Json::error_handler_t::replace);
  std::string text;
  for (std::string_view line : split(plain, '\n')) {
    while (line.contains('\x7F')) text += printable(take_until(line, '\x7F')) + "\\u007f";
    text += printable(line) + '\n';
  }
  return text;
}

}  // namespace

std::string heap_json(const files::HeapReport& report) {
  const Totals& totals = report.totals;
  Json json{{"subject", report.subject},
            {"objects", totals.objects},
            {"bytes", totals.bytes},
            {"root_nodes", totals.root_nodes},
            {"unreachable", {{"objects", totals.unreachable_objects}, {"bytes", totals.unreachable_bytes}}},
            {"notes", report.notes},
            {"holders", array_of(totals.holders, holder_json)},
            {"types", array_of(totals.types, type_json)}};
  if (report.pause.duration_ns > 0) json.update(pause_json(report.pause));
  if (report.resident) json["memory"] = resident_json(*report.resident);
  if (!report.dumps.empty()) {
    json["dump"] = report.dump;
    json["dumps"] = array_of(report.dumps, heap_dump_json);
  }
  if (report.base) {
    json["base"] = {{"objects", report.base->objects}, {"bytes", report.base->bytes}};
    json["growth"] =
        array_of(report.growth, [&](const Growth& row) { return growth_json(row, report.sites); });
  }
  if (report.paths) json["why"] = paths_json(*report.paths);
  if (!report.paths_to_largest.empty()) json["largest"] = array_of(report.paths_to_largest, paths_json);
  return harmless_text(json);
}

std::string heap_failure_json(const Error& error, const Pause& pause) {
  Json json{{"error", error.message}};
  json.update(pause_json(pause));
  return harmless_text(json);
}

}  // namespace hotprobe::views
