#include "target/cgroup_folders.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

constexpr size_t kViews = 3;
constexpr size_t kMaxLevels = 32;
constexpr int kMaxVisits = 4096;

bool is_cgroup(const Fd& folder) {
  struct statfs status{};
  return fstatfs(folder.get(), &status) == 0 &&
         (status.f_type == CGROUP_SUPER_MAGIC || status.f_type == CGROUP2_SUPER_MAGIC);
}

bool is_top_group(const Fd& group, bool v1) {
  return (faccessat(group.get(), v1 ? "release_agent" : "cgroup.type", F_OK, AT_SYMLINK_NOFOLLOW) == 0) == v1;
}

// Goes down from a mount's root, and tries each group on the levels that have no name.
class Descent {
 public:
  Descent(const GroupPlace& place, pid_t pid) : place_(place), pid_(std::to_string(pid)) {}

  // The innermost first; none if the process is not below `group`.
  std::vector<Fd> from(Fd group, size_t level = 0) {
    if (!group || --visits_left_ < 0 || !is_cgroup(group)) return {};
    std::vector<Fd> chain;
    if (level < place_.unnamed_levels + place_.names.size()) {
      const std::vector<std::string> names =
          level >= place_.unnamed_levels
              ? std::vector{place_.names[level - place_.unnamed_levels]}
              : list_folder_at(group.get(), ".", kMaxVisits).value_or(std::vector<std::string>());
      for (auto name = names.begin(); name != names.end() && chain.empty(); ++name)
        chain = from(Fd(openat(group.get(), name->c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
                     level + 1);
      if (chain.empty()) return {};
    } else if (place_.unnamed_levels > 0 && !holds_process(group)) {
      return {};
    }
    chain.push_back(std::move(group));
    return chain;
  }

 private:
  bool holds_process(const Fd& group) const {
    const std::string pids = read_control(group, "cgroup.procs");
    return std::ranges::count(split(pids, '\n'), pid_) > 0;
  }

  const GroupPlace& place_;
  std::string pid_;
  int visits_left_ = kMaxVisits;
};

}  // namespace

std::optional<GroupPlace> place_below(std::string_view mount_root, std::string_view group_path) {
  auto root = split(mount_root, '/'), group = split(group_path, '/');
  std::erase(root, "");
  std::erase(group, "");
  const auto [above, below] = std::ranges::mismatch(root, group);
  const auto is_up = [](std::string_view name) { return name == ".."; };
  if (!std::all_of(above, root.end(), is_up) || std::any_of(below, group.end(), is_up) ||
      root.size() + group.size() > kMaxLevels)
    return std::nullopt;
  return GroupPlace{static_cast<size_t>(root.end() - above), {below, group.end()}};
}

CgroupFolders::CgroupFolders(const Process& process)
    : process_(process), members_(parse_cgroups(process.read("cgroup").value_or(""))) {}

const CgroupFolders::View* CgroupFolders::view(size_t index) {
  const auto view_of = [](const Process& owner) -> std::optional<View> {
    auto root = owner.root();
    if (!root) return std::nullopt;
    return View{std::move(*root), parse_mountinfo(owner.read("mountinfo").value_or(""))};
  };
  // A security module logs each refusal.
  static std::atomic<bool> first_refuses = false;
  if (index == views_.size()) {
    const auto owner = index == 0                     ? Process::open(getpid())
                       : index == 1 && !first_refuses ? Process::open(1)
                                                      : fail("");
    views_.push_back(index == 2 ? view_of(process_) : owner ? view_of(*owner) : std::nullopt);
    if (index == 1) first_refuses = !views_.back();
  }
  const std::optional<View>& found = views_[index];
  return found ? &*found : nullptr;
}

std::vector<Fd> CgroupFolders::of(const std::string& controller) {
  auto member =
      std::ranges::find_if(members_, [&](const auto& m) { return list_contains(m.controllers, controller); });
  const bool v1 = member != members_.end();
  if (!v1) member = std::ranges::find(members_, "", &CgroupMembership::controllers);
  if (member == members_.end()) return {};
  std::vector<Fd> longest;
  for (size_t index = 0; index < kViews; ++index) {
    const View* seen = view(index);
    if (seen == nullptr) continue;
    for (const Mount& mount : seen->mounts) {
      if (v1 ? mount.type != "cgroup" || !list_contains(mount.super_options, controller)
             : mount.type != "cgroup2")
        continue;
      const auto place = place_below(mount.root, member->path);
      auto top = place ? seen->root.locate_folder(mount.point) : fail("");
      if (!place || !top) continue;
      auto chain = Descent(*place, process_.pid()).from(std::move(*top));
      if (chain.size() > longest.size()) longest = std::move(chain);
      if (!longest.empty() && is_top_group(longest.back(), v1)) return longest;
    }
  }
  return longest;
}

std::string read_control(const Fd& group, const char* name) {
  // Through RootFs, because a target can mount anything over a file of its own view.
  return RootFs(Fd(fcntl(group.get(), F_DUPFD_CLOEXEC, 0))).read_file(name, 1 << 20).value_or("");
}

}  // namespace hotprobe::target
