#include "runtime/subject.h"

#include <unistd.h>

#include <array>

#include "base/secrets.h"
#include "base/short_command.h"
#include "base/text.h"

namespace hotprobe::runtime {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return valid_utf8(name.data());
}

}  // namespace

std::string Subject::short_name() const {
  for (const std::string& word : process.arguments()) {
    // A server such as FPM rewrites its arguments into a title.
    if (word.contains(": ")) break;
    const std::string_view file = base_name(word);
    if (file.size() > driver->extension.size() && file.ends_with(driver->extension))
      return std::string(file.substr(0, file.size() - driver->extension.size()));
  }
  std::string program = process.read_link("exe").value_or(process.name());
  if (program.ends_with(" (deleted)")) program.resize(program.rfind(' '));
  return std::string(base_name(program));
}

std::string Subject::description() const {
  std::vector<std::string> words;
  for (const std::string& word : process.arguments()) {
    if (word.empty()) continue;  // FPM pads its title with them
    words.emplace_back(word.starts_with('/') && !word.contains('=') && word.rfind('/') > 0 ? base_name(word)
                                                                                           : word);
  }
  std::string text =
      fmt::format("pid {} ({}), {}", process.pid(), short_command(mask_command(words)), facts().name);
  if (!container.id.empty()) text += ", container " + printable(container.short_name());
  return text;
}

ProcessEntry Subject::entry() const {
  return {describe(), process.credentials().uid, process.credentials().gid, facts(), description(),
          is_master()};
}

profile::Process Subject::describe() const {
  profile::Process described{.pid = static_cast<uint32_t>(process.pid()),
                             .ns_pid = static_cast<uint32_t>(process.ns_pid()),
                             .start_ns = process.start_unix_ns(),
                             .command = process.command(),
                             .runtime = std::string(driver->id),
                             .version = facts().version,
                             .labels = facts().labels};
  for (std::string& path : target::module_paths(maps, driver->extension))
    described.modules.push_back({std::move(path)});
  described.labels["host"] = host_name();
  if (!container.id.empty()) described.labels["container"] = container.id;
  if (!container.name.empty()) described.labels["container_name"] = container.name;
  if (!container.pod_uid.empty()) described.labels["pod_uid"] = container.pod_uid;
  return described;
}

}  // namespace hotprobe::runtime
