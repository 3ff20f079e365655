// Notes on the host of what we change on a device. One is locked while its run lives, so a later run can tell
// what a killed one left.
#pragma once

#include <string>
#include <vector>

#include "base/fd.h"

namespace hotprobe::device {

struct Change {
  enum class Kind : char { property = 'p', forward = 'f', reverse = 'r' };
  Kind kind = Kind::property;
  std::string subject;  // the property's name, or the port that is listened on
  std::string ours;     // the value that we gave it, or the port that it leads to
  std::string before;   // of a property
  bool operator==(const Change&) const = default;
};

std::string encode_change(const Change& change);
// A record that is cut was never acted on, and is left out.
std::vector<Change> parse_changes(std::string_view bytes);

// $HOTPROBE_STATE_DIR, else hotprobe in $XDG_STATE_HOME or ~/.local/state: a device keeps a property while
// the host restarts. It is made if need be, and only our user may be able to write to it.
Result<std::string> state_folder();

class ChangeNote {
 public:
  static Result<ChangeNote> create(const std::string& serial);
  // Those of all runs on that device, ours included.
  static std::vector<ChangeNote> find(const std::string& serial);

  // Its run has ended, and the note is now ours.
  bool abandoned() const { return abandoned_; }
  std::vector<Change> changes() const;
  Result<> add(const Change& change);
  void remove();

 private:
  ChangeNote(std::string path, Fd file, bool abandoned)
      : path_(std::move(path)), file_(std::move(file)), abandoned_(abandoned) {}
  std::string path_;
  Fd file_;
  bool abandoned_;
};

// Short, and safe in a file's name.
std::string file_tag(std::string_view text);

}  // namespace hotprobe::device
