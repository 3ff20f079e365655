#include "views/process_json.h"

#include "views/finding_json.h"

namespace hotprobe::views {
namespace {

std::string document_text(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json dumped_thread_json(const runtime::ThreadDump& thread) {
  const std::optional<runtime::HeapUsage>& memory = thread.memory;
  return {{"pid", thread.pid},
          {"os_id", thread.id},
          {"ns_id", thread.ns_id},
          {"pool", text_or_null(thread.pool)},
          {"state", to_string(thread.state)},
          {"script", text_or_null(thread.script)},
          {"method", text_or_null(thread.method)},
          {"path", text_or_null(thread.path)},
          {"route", text_or_null(thread.route)},
          {"query", text_or_null(thread.query)},
          {"lock_holder", thread.lock_holder > 0 ? Json(*thread.lock_holder) : Json()},
          {"memory_bytes", memory ? Json(memory->bytes) : Json()},
          {"peak_memory_bytes", memory ? Json(memory->peak_bytes) : Json()},
          {"memory_limit_bytes", memory && memory->limit_bytes ? Json(*memory->limit_bytes) : Json()},
          {"elapsed_ns", thread.elapsed_ns ? Json(*thread.elapsed_ns) : Json()}};
}

Json dumped_frame_json(const runtime::DumpFrame& each) {
  const profile::Frame& frame = each.frame;
  Json json{{"name", frame.name()},
            {"function", frame.function},
            {"class", frame.class_name},
            {"assembly", frame.module},
            {"kind", to_string(frame.kind)}};
  if (!frame.file.empty()) json.update({{"file", frame.file}, {"line", frame.line}});
  if (each.arguments) json["arguments"] = *each.arguments;
  return json;
}

Json entry_object(const runtime::ProcessEntry& entry) {
  const profile::Process& process = entry.process;
  const int64_t start_ms = process.start_ns / kMillisecond;
  const auto label = [&](const char* name) {
    return process.labels.contains(name) ? Json(process.labels.at(name)) : Json();
  };
  Json json = {{"pid", process.pid},
               {"ns_pid", process.ns_pid},
               {"uid", entry.uid},
               {"gid", entry.gid},
               {"start_time", static_cast<double>(start_ms) / 1000},
               {"runtime", process.runtime},
               {"version", process.version},
               {"deployment", nullptr},
               {"command", process.command},
               {"container", label("container")},
               {"container_name", label("container_name")},
               {"pod_uid", label("pod_uid")},
               {"modules", Json::array()}};
  for (const profile::Module& module : process.modules) json["modules"].push_back(module.path);
  for (const auto& [key, detail] : entry.facts.details)
    json[key] = std::visit([](const auto& value) { return Json(value); }, detail);
  return json;
}

}  // namespace

std::string entry_json(const runtime::ProcessEntry& entry) {
  return document_text(entry_object(entry));
}

std::string stack_dump_json(const runtime::DescribedDump& described,
                            std::span<const analysis::Finding> findings) {
  const auto& [entry, dump] = described;
  Json json{{"process", entry_object(entry)},
            {"notes", dump.notes},
            {"findings", Json::array()},
            {"groups", Json::array()}};
  json["process"].erase("modules");
  for (const analysis::Finding& finding : findings) json["findings"].push_back(finding_json(finding));
  for (const std::vector<runtime::ThreadDump>& threads : dump.groups) {
    Json group{{"count", threads.size()}, {"idle", threads.front().idle}, {"frames", Json::array()}};
    for (const runtime::ThreadDump& thread : threads) group["threads"].push_back(dumped_thread_json(thread));
    for (const runtime::DumpFrame& frame : threads.front().frames)
      group["frames"].push_back(dumped_frame_json(frame));
    json["groups"].push_back(std::move(group));
  }
  return document_text(json);
}

std::string checkup_json(const runtime::Checkup& checkup) {
  constexpr std::array kStatusNames{"ok", "warning", "failed"};
  Json checks = Json::array();
  for (const runtime::Check& check : checkup.checks) {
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
  return document_text({{"ok", checkup.ok()},
                        {"engine", text_or_null(checkup.engine)},
                        {"checks", checks},
                        {"cpu_quota", quota},
                        {"memory", memory}});
}

}  // namespace hotprobe::views
