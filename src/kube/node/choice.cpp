#include "kube/node/choice.h"

#include <map>
#include <set>

#include "base/short_command.h"
#include "base/text.h"
#include "capture/find.h"

namespace hotprobe::kube::node {
namespace {

struct Match {
  std::string container;
  std::string description;
  std::optional<pid_t> master;
};

bool is_meant(const target::Process& process, const std::string& wanted) {
  if (const auto pid = parse_number<pid_t>(wanted)) return process.ns_pid() == *pid;
  return to_lower(process.command()).contains(to_lower(wanted));
}

}  // namespace

Result<Choice> choose_process(runtime::Drivers drivers, std::span<const std::string> candidates,
                              const std::string& process) {
  std::map<std::string, std::string> ids;
  std::string names;
  for (std::string_view candidate : candidates) {
    const std::string name(take_until(candidate, '='));
    ids[name] = candidate;
    names.append(names.empty() ? "" : " or ") += name;
  }
  std::map<pid_t, Match> matches;
  const size_t hidden = capture::for_each_subject(drivers, [&](const runtime::Subject& subject) {
    for (const auto& [name, id] : ids) {
      if (process.empty() && subject.facts().is_tool) continue;
      if (!subject.container.matches(id) || !is_meant(subject.process, process)) continue;
      matches[subject.process.pid()] = {
          name,
          fmt::format("container {}, pid {}: {}", name, subject.process.ns_pid(),
                      short_command(subject.process.command())),
          subject.master};
    }
  });

  std::vector<Choice> choices;
  std::set<std::string> containers;
  std::string list;
  for (const auto& [pid, match] : matches) {
    if (match.master && matches.contains(*match.master)) continue;
    choices.push_back({pid, match.container});
    containers.insert(match.container);
    list += "\n" + match.description;
  }
  if (choices.size() == 1) return choices.front();
  if (!choices.empty()) {
    return fail("there are {} {} processes; choose one with {}:{}", choices.size(), names_of(drivers),
                containers.size() == choices.size() ? "--container" : "--process", list);
  }
  return fail(
      "no {} process{} runs in container {}{}", names_of(drivers), process.empty() ? "" : " like " + process,
      names,
      hidden == 0
          ? ""
          : fmt::format(" (the node kept {} processes from being inspected, as AppArmor and SELinux can)",
                        hidden));
}

}  // namespace hotprobe::kube::node
