#include "target/scheduling.h"

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

constexpr size_t kLongestLine = 256;
// So that no sum or difference of two overflows.
constexpr int64_t kLargestCount = int64_t{1} << 61;

std::optional<uint64_t> parse_address(std::string_view word) {
  return word.starts_with("0x") ? parse_number<uint64_t>(word.substr(2), 16) : std::nullopt;
}

}  // namespace

std::optional<RunTimes> parse_schedstat(std::string_view text) {
  text = trim(text);
  RunTimes times;
  for (int64_t* field : {&times.cpu_ns, &times.runnable_ns, &times.turns}) {
    *field = parse_number<int64_t>(take_until(text, ' ')).value_or(-1);
    if (*field < 0 || *field > kLargestCount) return std::nullopt;
  }
  return times;
}

std::optional<RunTimes> read_run_times(const Process& process, uint32_t thread) {
  return parse_schedstat(process.read(fmt::format("task/{}/schedstat", thread), kLongestLine).value_or(""));
}

// Either "running", or the call's number and arguments, and then sp and ip.
std::optional<Position> parse_position(std::string_view syscall_text) {
  if (trim(syscall_text) == "running") return Position{};
  const std::vector<std::string_view> words = split(trim(syscall_text), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto sp = parse_address(words[words.size() - 2]);
  const auto ip = parse_address(words.back());
  return sp && ip ? std::optional(Position{true, *sp, *ip}) : std::nullopt;
}

Result<Position> read_position(const Process& process, uint32_t thread) {
  const std::string name = fmt::format("task/{}/syscall", thread);
  HP_TRY(const std::string text, read_file_at(process.folder(), name, kLongestLine));
  if (const auto position = parse_position(text)) return *position;
  return fail("/proc/{}/{} has an unknown format", process.pid(), name);
}

}  // namespace hotprobe::target
