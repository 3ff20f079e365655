#include "capture/subject.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "php/pool.h"

namespace hotprobe::capture {
namespace {

constexpr size_t kListedMatches = 8;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return valid_utf8(name.data());
}

// The program, with or without its version (php-fpm8.2), or the assembly or script that it was given, with
// or without its extension.
bool has_name(const target::Process& process, std::string_view wanted) {
  std::vector<std::string> names{process.name(), process.read_link("exe").value_or("")};
  const std::vector<std::string> arguments = process.arguments();
  if (!arguments.empty()) names.push_back(arguments.front());
  const auto assembly = std::ranges::find_if(
      arguments, [](const std::string& word) { return word.ends_with(".dll") || word.ends_with(".php"); });
  if (assembly != arguments.end()) names.push_back(*assembly);
  const std::string lower = to_lower(wanted);
  return std::ranges::any_of(names, [&](const std::string& path) {
    const std::string name = to_lower(base_name(path));
    const bool is_versioned = name.starts_with("php") && name.starts_with(lower) &&
                              name.find_first_not_of("0123456789.", lower.size()) == std::string::npos;
    return name == lower || name == lower + ".dll" || name == lower + ".php" || is_versioned;
  });
}

template <typename Predicate>
Result<Subject> find_one(std::string_view name, Predicate matches) {
  std::map<pid_t, std::optional<pid_t>> masters;  // of each match
  const size_t hidden = for_each_subject([&](const Subject& subject) {
    if (matches(subject)) masters[subject.process.pid()] = subject.master;
  });
  std::vector<pid_t> found;
  for (const auto& [pid, master] : masters) {
    if (!master || !masters.contains(*master)) found.push_back(pid);
  }
  const size_t count = found.size();
  if (count == 1) return examine(found.front());
  if (count == 0) {
    return fail("no .NET or PHP process matches {}{}; hotprobe ps lists them", name,
                hidden > 0 && geteuid() != 0 ? " among those that you may inspect (root sees all)" : "");
  }
  std::string pids;
  found.resize(std::min(count, kListedMatches));
  for (const pid_t pid : found) pids += fmt::format("{}{}", pids.empty() ? "" : ", ", pid);
  return fail("{} matches {} processes: {}{}; give one pid", name, count, pids,
              count > found.size() ? ", ..." : "");
}

}  // namespace

std::string Subject::runtime_name() const {
  return php() != nullptr ? php()->name() : ".NET " + dotnet()->version;
}

std::string Subject::short_name() const {
  for (const std::string& word : process.arguments()) {
    // FPM rewrites its arguments into a title.
    if (word.contains(": ")) break;
    const std::string_view file = base_name(word);
    if (file.size() > 4 && (file.ends_with(".dll") || file.ends_with(".php")))
      return std::string(file.substr(0, file.size() - 4));
  }
  std::string program = process.read_link("exe").value_or(process.name());
  if (program.ends_with(" (deleted)")) program.resize(program.rfind(' '));
  return std::string(base_name(program));
}

profile::Process Subject::describe() const {
  profile::Process described{.pid = static_cast<uint32_t>(process.pid()),
                             .ns_pid = static_cast<uint32_t>(process.ns_pid()),
                             .start_ns = process.start_unix_ns(),
                             .command = process.command(),
                             .runtime = php() != nullptr ? "php" : "dotnet",
                             .version = php() != nullptr ? php()->build.version : dotnet()->version,
                             .labels = {{"host", host_name()}}};
  for (std::string& path : dotnet::runtime::module_paths(maps))
    described.modules.push_back({std::move(path)});
  if (php() != nullptr) described.labels["sapi"] = php()->sapi;
  if (!container.id.empty()) described.labels["container"] = container.id;
  if (!container.name.empty()) described.labels["container_name"] = container.name;
  if (!container.pod_uid.empty()) described.labels["pod_uid"] = container.pod_uid;
  return described;
}

Result<Subject> examine(pid_t pid) {
  HP_TRY(target::Process process, target::Process::open(pid));
  HP_TRY(auto maps, process.maps());
  auto runtime = dotnet::runtime::detect(process, maps);
  auto php = runtime ? std::nullopt : php::detect(process, maps);
  if (!runtime && !php) {
    return fail("process {} ({}) is not a .NET or PHP process; hotprobe ps lists those", pid,
                printable(process.name()));
  }
  target::Container container = target::find_container(process);
  if (php) {
    const auto master = php::master_of(process, *php);
    return Subject{std::move(process), std::move(*php), std::move(container), std::move(maps), master};
  }
  return Subject{std::move(process), std::move(*runtime), std::move(container), std::move(maps)};
}

size_t for_each_subject(const std::function<void(Subject)>& visit) {
  size_t hidden = 0;
  for (const pid_t pid : target::list_pids()) {
    auto subject = examine(pid);
    if (subject) {
      visit(std::move(*subject));
    } else if (subject.error().error_number == EACCES || subject.error().error_number == EPERM) {
      ++hidden;
    }
  }
  return hidden;
}

Result<Subject> find_subject(std::string_view name) {
  if (const auto pid = parse_number<pid_t>(trim(name)); pid && *pid > 0) return examine(*pid);
  std::string_view value = trim(name);
  const std::string kind = to_lower(take_until(value, '/'));
  if (kind == "name" && !value.empty()) {
    return find_one(name, [&](const Subject& subject) { return has_name(subject.process, value); });
  }
  if (kind == "container" && !value.empty()) {
    return find_one(name, [&](const Subject& subject) { return subject.container.matches(value); });
  }
  return fail_usage("'{}' is not a target; give a PID, name/NAME, container/ID, or -- COMMAND", name);
}

}  // namespace hotprobe::capture
