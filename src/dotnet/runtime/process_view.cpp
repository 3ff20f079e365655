#include "dotnet/runtime/process_view.h"

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "dotnet/pdb/member_refs.h"
#include "dotnet/runtime/detect.h"
#include "dotnet/runtime/suspension.h"
#include "target/threads.h"

namespace hotprobe::dotnet::runtime {
namespace {

constexpr size_t kMaxAssemblies = 4096;
constexpr int64_t kReadingNs = 10 * kSecond;

bool is_of_application(const std::string& path) {
  return path.ends_with(".dll") && !base_name(path).starts_with("System.") &&
         !path.contains("/shared/Microsoft.");
}

// Where the assemblies lie that it has yet to load.
std::string application_folder(const target::Process& process) {
  const std::vector<std::string> words = process.arguments();
  const auto assembly = std::ranges::find_if(words, [](const auto& word) { return word.ends_with(".dll"); });
  std::string path = assembly != words.end() ? *assembly : process.read_link("exe").value_or("");
  if (!path.starts_with('/')) path = process.read_link("cwd").value_or("") + "/" + path;
  return path.substr(0, path.rfind('/') + 1);
}

std::string find_assembly(const target::Process& process, const auto& is_wanted) {
  const auto root = process.root();
  const auto maps = process.maps();
  if (!root || !maps) return "";
  const std::vector<std::string> loaded = target::module_paths(*maps, ".dll");
  std::set<std::string> paths(loaded.begin(), loaded.end());
  const std::string folder = application_folder(process);
  if (const auto located = root->locate_folder(folder)) {
    const auto names = list_folder_at(located->get(), ".", kMaxAssemblies);
    for (const std::string& name : names.value_or(std::vector<std::string>())) paths.insert(folder + name);
  }
  const Deadline deadline = Deadline::after(kReadingNs);
  for (const std::string& path : paths) {
    if (!is_of_application(path)) continue;
    if (deadline.passed()) return "perhaps an assembly that could not be read in time";
    const auto file = root->open_file(path);
    const auto read = [&](uint64_t offset, size_t size) { return read_range(file->get(), offset, size); };
    if (file && is_wanted(read).value_or(false)) return valid_utf8(base_name(path));
  }
  return "";
}

}  // namespace

bool ProcessView::has_started() const {
  return runtime::has_started(*process_);
}

size_t ProcessView::count_threads() const {
  return target::count_tasks(*process_);
}

std::optional<int64_t> ProcessView::age_of_thread_ns(std::string_view prefix) const {
  std::optional<int64_t> oldest;
  for (const uint32_t id : target::list_task_ids(*process_)) {
    const auto stat = target::parse_stat(process_->read(fmt::format("task/{}/stat", id)).value_or(""));
    if (stat && stat->name.starts_with(prefix))
      oldest = std::max(oldest.value_or(0), unix_ns() - target::unix_from_boot_ticks(stat->start_ticks));
  }
  return oldest;
}

std::string ProcessView::find_caller_of(std::string_view method) const {
  return find_assembly(*process_, [&](const auto& read) { return pdb::refers_to_member(read, method); });
}

std::string ProcessView::find_user_of(std::span<const std::string_view> types) const {
  return find_assembly(*process_, [&](const auto& read) { return pdb::refers_to_type(read, types); });
}

}  // namespace hotprobe::dotnet::runtime
