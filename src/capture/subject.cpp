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

// The processes that fit a target. A pool's master stands for its workers.
class Candidates {
 public:
  void add(const Subject& subject) { all_[subject.process.pid()] = {subject.short_name(), subject.master}; }

  std::vector<pid_t> pids() const {
    std::vector<pid_t> pids;
    for (const auto& [pid, one] : all_) {
      if (!one.master || !all_.contains(*one.master)) pids.push_back(pid);
    }
    return pids;
  }

  std::string list() const {
    std::string text;
    size_t listed = 0;
    for (const pid_t pid : pids()) {
      if (++listed > kListedMatches) return text + ", ...";
      text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", pid, printable(all_.at(pid).name));
    }
    return text;
  }

 private:
  struct One {
    std::string name;
    std::optional<pid_t> master;
  };
  std::map<pid_t, One> all_;
};

enum class Fit : uint8_t { none, near, exact };

Fit fit_of_name(const Subject& subject, std::string_view wanted) {
  if (has_name(subject.process, wanted)) return Fit::exact;
  return to_lower(subject.short_name()).contains(to_lower(wanted)) ? Fit::near : Fit::none;
}

// A near fit is only offered: attaching to the wrong process is worse than asking again.
Result<Subject> find_one(std::string_view name, const std::function<Fit(const Subject&)>& fit_of) {
  Candidates exact;
  Candidates near;
  const size_t hidden = for_each_subject([&](const Subject& subject) {
    if (const Fit fit = fit_of(subject); fit != Fit::none) (fit == Fit::exact ? exact : near).add(subject);
  });
  const std::vector<pid_t> found = exact.pids();
  if (found.size() == 1) return examine(found.front());
  if (!found.empty())
    return fail("{} matches {} processes: {}; give one pid", name, found.size(), exact.list());
  const std::string similar = near.list();
  return fail("no .NET or PHP process matches {}{}; {}", name,
              hidden > 0 && geteuid() != 0 ? " among those that you may inspect (root sees all)" : "",
              similar.empty() ? "hotprobe ps lists them" : "did you mean " + similar + "?");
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
    } else if (subject.error().kind == ErrorKind::denied) {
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
    return find_one(name, [&](const Subject& subject) { return fit_of_name(subject, value); });
  }
  if (kind == "container" && !value.empty()) {
    return find_one(name, [&](const Subject& subject) {
      return subject.container.matches(value) ? Fit::exact : Fit::none;
    });
  }
  return fail_usage("'{}' is not a target; give a PID, name/NAME, container/ID, or -- COMMAND", name);
}

}  // namespace hotprobe::capture
