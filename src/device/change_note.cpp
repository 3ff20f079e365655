#include "device/change_note.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/bytes.h"
#include "base/encoding.h"
#include "base/environment.h"
#include "base/file.h"

namespace hotprobe::device {
namespace {

constexpr size_t kLongestNote = 1 << 20;

std::string prefix_for(const std::string& serial) {
  return "android-" + file_tag(serial) + "-";
}

std::string state_path() {
  if (std::string own = environment_variable("HOTPROBE_STATE_DIR"); !own.empty()) return own;
  if (const std::string state = environment_variable("XDG_STATE_HOME"); !state.empty())
    return state + "/hotprobe";
  return environment_variable("HOME") + "/.local/state/hotprobe";
}

}  // namespace

std::string file_tag(std::string_view text) {
  std::string tag = sha1_base64(text).substr(0, 12);
  std::ranges::replace(tag, '/', '_');
  return tag;
}

std::string encode_change(const Change& change) {
  return fmt::format("{1}{2}{0}{3}{0}{4}{0}", '\0', std::to_underlying(change.kind), change.subject,
                     change.ours, change.before);
}

std::vector<Change> parse_changes(std::string_view bytes) {
  using enum Change::Kind;
  std::vector<Change> changes;
  for (ByteReader reader(bytes); !reader.at_end();) {
    Change change{reader.read<Change::Kind>(), std::string(reader.c_string()), std::string(reader.c_string()),
                  std::string(reader.c_string())};
    const bool known = change.kind == property || change.kind == forward || change.kind == reverse;
    if (reader.ok() && known) changes.push_back(std::move(change));
  }
  return changes;
}

Result<std::string> state_folder() {
  std::string path = state_path();
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  mkdir(path.c_str(), 0700);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || status.st_uid != geteuid() || (status.st_mode & 022) != 0) {
    return fail_with_fix(fmt::format("cannot note changes to the device in {}", path),
                         "set HOTPROBE_STATE_DIR to a folder that only you can write to");
  }
  return path;
}

Result<ChangeNote> ChangeNote::create(const std::string& serial) {
  HP_TRY(const std::string folder, state_folder());
  // It gets its name only once it is locked, or another run could take it for abandoned.
  const std::string draft = fmt::format("{}/.{}", folder, random_hex(12));
  std::string path = fmt::format("{}/{}{}", folder, prefix_for(serial), random_hex(12));
  Fd file(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600));
  if (!file || flock(file.get(), LOCK_EX) != 0 || rename(draft.c_str(), path.c_str()) != 0)
    return fail_errno("cannot note changes to the device in {}", folder);
  return ChangeNote(std::move(path), std::move(file), false);
}

std::vector<ChangeNote> ChangeNote::find(const std::string& serial) {
  std::vector<ChangeNote> notes;
  const Result<std::string> folder = state_folder();
  if (!folder) return notes;
  for (const std::string& name : list_folder_at(AT_FDCWD, *folder).value_or(std::vector<std::string>())) {
    if (!name.starts_with(prefix_for(serial))) continue;
    std::string path = *folder + "/" + name;
    Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) continue;
    const bool abandoned = flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    notes.push_back(ChangeNote(std::move(path), std::move(file), abandoned));
  }
  return notes;
}

std::vector<Change> ChangeNote::changes() const {
  return parse_changes(read_file(path_, kLongestNote).value_or(""));
}

Result<> ChangeNote::add(const Change& change) {
  const Result<> written = write_all(file_.get(), encode_change(change));
  return written ? written : wrap(written.error(), path_);
}

void ChangeNote::remove() {
  unlink(path_.c_str());
}

}  // namespace hotprobe::device
