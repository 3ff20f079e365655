#include "dotnet/live/perf_map_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::dotnet::live {
namespace {

// The runtime opens it as it starts, so it has a low number.
constexpr size_t kMaxDescriptors = 1024;
constexpr int kMaxBlocksAtOnce = 16;

}  // namespace

std::optional<PerfMapFile> PerfMapFile::find(const target::Process& process) {
  const std::string name = fmt::format("perf-{}.map", process.ns_pid());
  const auto numbers = list_folder_at(process.folder(), "fd", kMaxDescriptors);
  if (!numbers) return std::nullopt;
  for (const std::string& number : *numbers) {
    const std::string link = "fd/" + number;
    const std::string path = process.read_link(link).value_or("");
    if (base_name(path) != name && base_name(path) != name + " (deleted)") continue;
    const Fd located(openat(process.folder(), link.c_str(), O_PATH | O_CLOEXEC));
    struct stat status{};
    // A process can hold a descriptor of a file that it may not read.
    if (fstat(located.get(), &status) != 0 || status.st_uid != process.credentials().uid) continue;
    if (auto file = target::reopen_regular_file(located)) return PerfMapFile(std::move(*file), path);
  }
  return std::nullopt;
}

bool PerfMapFile::read_more() {
  std::array<char, 64 << 10> block;
  for (int i = 0; i < kMaxBlocksAtOnce; ++i) {
    const ssize_t size = read(file_.get(), block.data(), block.size());
    if (size <= 0) return true;
    reader_.add({block.data(), static_cast<size_t>(size)}, map_);
  }
  return false;
}

}  // namespace hotprobe::dotnet::live
