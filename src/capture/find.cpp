#include "capture/find.h"

#include <unistd.h>

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "host_arch/abi.h"
#include "target/children.h"

namespace hotprobe::capture {
namespace {

using runtime::Drivers;
using runtime::Subject;

constexpr size_t kListedMatches = 8;

// The program, with or without its version (php-fpm8.2), or the assembly or script that it was given, with
// or without its extension.
bool has_name(const Subject& subject, std::string_view wanted) {
  const target::Process& process = subject.process;
  const std::string extension(subject.driver->extension);
  std::vector<std::string> names{process.name(), process.read_link("exe").value_or("")};
  const std::vector<std::string> arguments = process.arguments();
  if (!arguments.empty()) names.push_back(arguments.front());
  const auto assembly =
      std::ranges::find_if(arguments, [&](const std::string& word) { return word.ends_with(extension); });
  if (assembly != arguments.end()) names.push_back(*assembly);
  const std::string lower = to_lower(wanted);
  return std::ranges::any_of(names, [&](const std::string& path) {
    const std::string name = to_lower(base_name(path));
    const bool is_versioned = name.starts_with(subject.driver->id) && name.starts_with(lower) &&
                              name.find_first_not_of("0123456789.", lower.size()) == std::string::npos;
    return name == lower || name == lower + extension || is_versioned;
  });
}

// The processes that fit a target. A pool's master stands for its workers, and a runtime's tools count only
// alone.
class Candidates {
 public:
  void add(const Subject& subject) {
    all_[subject.process.pid()] = {subject.short_name(), subject.master, subject.facts().is_tool,
                                   target::parent_of(subject.process)};
  }

  std::vector<pid_t> pids() const {
    const bool has_only_tools =
        std::ranges::all_of(all_, [](const auto& each) { return each.second.is_tool; });
    std::vector<pid_t> pids;
    for (const auto& [pid, one] : all_) {
      if ((!one.master || !all_.contains(*one.master)) && (!one.is_tool || has_only_tools))
        pids.push_back(pid);
    }
    return pids;
  }

  std::string list() const {
    std::string text;
    size_t listed = 0;
    for (const pid_t pid : pids()) {
      if (++listed > kListedMatches) return text + ", ...";
      const One& one = all_.at(pid);
      text += fmt::format("{}{} ({}{})", text.empty() ? "" : ", ", pid, printable(one.name),
                          all_.contains(one.parent) ? fmt::format(", started by {}", one.parent) : "");
    }
    return text;
  }

 private:
  struct One {
    std::string name;
    std::optional<pid_t> master;
    bool is_tool = false;
    pid_t parent = 0;
  };
  std::map<pid_t, One> all_;
};

enum class Fit : uint8_t { none, near, exact };

Fit fit_of_name(const Subject& subject, std::string_view wanted) {
  if (has_name(subject, wanted)) return Fit::exact;
  return to_lower(subject.short_name()).contains(to_lower(wanted)) ? Fit::near : Fit::none;
}

// A near fit is only offered: attaching to the wrong process is worse than asking again.
Result<Subject> find_one(Drivers drivers, std::string_view name,
                         const std::function<Fit(const Subject&)>& fit_of) {
  Candidates exact;
  Candidates near;
  const size_t hidden = for_each_subject(drivers, [&](const Subject& subject) {
    if (const Fit fit = fit_of(subject); fit != Fit::none) (fit == Fit::exact ? exact : near).add(subject);
  });
  const std::vector<pid_t> found = exact.pids();
  if (found.size() == 1) return examine(drivers, found.front());
  if (!found.empty())
    return fail("{} matches {} processes: {}; give one pid", name, found.size(), exact.list());
  const std::string similar = near.list();
  return fail("no {} process matches {}{}; {}", names_of(drivers), name,
              hidden > 0 && geteuid() != 0 ? " among those that you may inspect (root sees all)" : "",
              similar.empty() ? "hotprobe ps lists them" : "did you mean " + similar + "?");
}

Result<Subject> find_by_pid(Drivers drivers, pid_t pid) {
  HP_TRY(Subject named, examine(drivers, pid));
  if (!named.facts().starts_application) return named;
  std::vector<Subject> started;
  for (const pid_t below : target::descendants_of(pid)) {
    if (auto subject = examine(drivers, below); subject && !subject->facts().is_tool)
      started.push_back(std::move(*subject));
  }
  if (started.empty()) {
    return fail_with_fix(fmt::format("process {} ({}) has not started its application yet", pid,
                                     printable(named.short_name())),
                         "try again when it has built it");
  }
  // Any others are the application's own.
  Subject& first =
      *std::ranges::min_element(started, {}, [](const Subject& each) { return each.process.start_ticks(); });
  print_notice(
      fmt::format("Process {} only starts the application, which is process {}.", pid, first.process.pid()));
  return std::move(first);
}

const target::Mapping* find_foreign_loader(std::span<const target::Mapping> maps, bool must_be_code) {
  const auto found = std::ranges::find_if(maps, [&](const target::Mapping& mapping) {
    const std::string_view name = base_name(mapping.path);
    return (mapping.executable || !must_be_code) &&
           (name.starts_with("ld-linux") || name.starts_with("ld-musl-")) &&
           std::ranges::count(arch::kLoaders, name) == 0;
  });
  return found != maps.end() ? &*found : nullptr;
}

Failure refuse_other_cpu(const target::Process& process, const target::Mapping& loader) {
  return fail_with_fix(
      fmt::format("process {} ({}) is built for another CPU: it has loaded {}, and this hotprobe is for {}",
                  process.pid(), printable(process.name()), printable(base_name(loader.path)),
                  arch::kCpuName),
      fmt::format("run the application's build for {}, such as its image for this platform", arch::kCpuName));
}

}  // namespace

Result<Subject> examine(Drivers drivers, pid_t pid) {
  HP_TRY(target::Process process, target::Process::open(pid));
  HP_TRY(auto maps, process.maps());
  if (const auto* loader = find_foreign_loader(maps, true)) return refuse_other_cpu(process, *loader);
  for (const runtime::Driver* driver : drivers) {
    HP_TRY(auto instance, driver->detect(process, maps));
    if (!instance) continue;
    target::Container container = target::find_container(process);
    const std::optional<pid_t> master = instance->facts().master;
    return Subject{std::move(process),  std::move(maps), std::move(container), driver,
                   std::move(instance), master};
  }
  // To an emulator, the code that it runs is data.
  if (const auto* loader = find_foreign_loader(maps, false)) return refuse_other_cpu(process, *loader);
  return fail("process {} ({}) is not a {} process; hotprobe ps lists those", pid, printable(process.name()),
              names_of(drivers));
}

size_t for_each_subject(Drivers drivers, const std::function<void(Subject)>& visit) {
  size_t hidden = 0;
  for (const pid_t pid : target::list_pids()) {
    auto subject = examine(drivers, pid);
    if (subject) {
      visit(std::move(*subject));
    } else if (subject.error().kind == ErrorKind::denied) {
      ++hidden;
    }
  }
  return hidden;
}

Result<Subject> find_subject(Drivers drivers, std::string_view name) {
  if (const auto pid = parse_number<pid_t>(trim(name)); pid && *pid > 0) return find_by_pid(drivers, *pid);
  std::string_view value = trim(name);
  const std::string kind = to_lower(take_until(value, '/'));
  if (kind == "name" && !value.empty()) {
    return find_one(drivers, name, [&](const Subject& subject) { return fit_of_name(subject, value); });
  }
  if (kind == "container" && !value.empty()) {
    return find_one(drivers, name, [&](const Subject& subject) {
      return subject.container.matches(value) ? Fit::exact : Fit::none;
    });
  }
  return fail_usage("'{}' is not a target; give a PID, name/NAME, container/ID, or -- COMMAND", name);
}

}  // namespace hotprobe::capture
