#include "cli/process_json.h"

#include <nlohmann/json.hpp>

namespace hotprobe::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}
Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

std::string subject_json(const capture::Subject& subject) {
  const target::Process& process = subject.process;
  const profile::Process described = subject.describe();
  Json json = {
      {"pid", process.pid()},
      {"ns_pid", process.ns_pid()},
      {"uid", process.credentials().uid},
      {"gid", process.credentials().gid},
      {"start_time", static_cast<double>(process.start_unix_ns() / kMillisecond) / 1000},
      {"runtime", described.runtime},
      {"version", described.version},
      {"deployment", subject.dotnet() != nullptr ? Json(to_string(subject.dotnet()->deployment)) : Json()},
      {"command", process.command()},
      {"container", text_or_null(subject.container.id)},
      {"container_name", text_or_null(subject.container.name)},
      {"pod_uid", text_or_null(subject.container.pod_uid)},
      {"modules", dotnet::runtime::module_paths(subject.maps)}};
  if (const php::Runtime* php = subject.php()) {
    json["sapi"] = text_or_null(php->sapi);
    json["thread_safe"] = php->build.thread_safe;
    json["master"] = subject.master ? Json(*subject.master) : Json();
  }
  return text_of(json);
}

std::string checkup_json(const capture::Checkup& checkup) {
  constexpr std::array kStatusNames{"ok", "warning", "failed"};
  Json checks = Json::array();
  for (const capture::Check& check : checkup.checks) {
    checks.push_back({{"name", check.name},
                      {"status", kStatusNames[static_cast<size_t>(check.status)]},
                      {"detail", check.detail},
                      {"fix", check.fix}});
  }
  Json quota;
  if (checkup.quota_cores) {
    quota = {{"cores", *checkup.quota_cores},
             {"periods", checkup.throttling.periods},
             {"throttled_periods", checkup.throttling.throttled_periods},
             {"throttled_ns", checkup.throttling.throttled_ns}};
  }
  Json memory;
  if (checkup.memory) {
    memory = {{"limit_bytes", checkup.memory->limit_bytes},
              {"used_bytes", checkup.memory->used_bytes},
              {"headroom_bytes", checkup.memory->headroom_bytes()}};
  }
  return text_of({{"ok", checkup.ok()},
                  {"engine", text_or_null(checkup.engine)},
                  {"checks", checks},
                  {"cpu_quota", quota},
                  {"memory", memory}});
}

}  // namespace hotprobe::cli
