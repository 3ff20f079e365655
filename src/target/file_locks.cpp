#include "target/file_locks.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

constexpr size_t kMaxLockedDescriptors = 1024;
constexpr size_t kLargestFdInfo = 1 << 16;

// By its path, since a stat() of the file could hang on a network file system.
std::string file_behind(pid_t pid, std::string_view descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, descriptor), ignored);
}

bool holds_lock(pid_t pid, const std::string& file) {
  const auto numbers = list_folder_at(AT_FDCWD, fmt::format("/proc/{}/fd", pid), kMaxLockedDescriptors);
  return numbers && std::ranges::any_of(*numbers, [&](const std::string& number) {
           return file_behind(pid, number) == file &&
                  read_file(fmt::format("/proc/{}/fdinfo/{}", pid, number), kLargestFdInfo)
                      .value_or("")
                      .contains(" FLOCK ");
         });
}

}  // namespace

std::optional<pid_t> find_lock_holder(pid_t pid, uint32_t thread, std::span<const pid_t> suspects) {
  // "73 0x5 0x2 ...": the call's number, and its arguments.
  const std::string call = read_file(fmt::format("/proc/{}/task/{}/syscall", pid, thread), 256).value_or("");
  std::string_view words = call;
  if (parse_number<int>(take_word(words)) != SYS_flock) return std::nullopt;
  std::string_view argument = take_word(words);
  take_until(argument, 'x');
  const auto descriptor = parse_number<uint32_t>(argument, 16);
  const std::string file = descriptor ? file_behind(pid, std::to_string(*descriptor)) : "";
  if (file.empty()) return std::nullopt;
  const auto holder = std::ranges::find_if(
      suspects, [&](pid_t suspect) { return suspect != pid && holds_lock(suspect, file); });
  return holder != suspects.end() ? *holder : 0;
}

}  // namespace hotprobe::target
