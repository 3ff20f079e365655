#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/fd.h"
#include "profile/recording.h"

namespace hotprobe::agent {

struct Upload {
  int64_t time_ns = 0;  // when it was made; no two of one destination have the same
  std::string service;
  profile::Labels labels;
  std::string body;
  bool operator==(const Upload&) const = default;
};

// As a spool file holds it.
std::string encode_upload(const Upload& upload);
std::optional<Upload> decode_upload(int64_t time_ns, std::string_view bytes);

// Uploads that wait on disk, one a file. It takes over what an earlier agent left in the folder.
class Spool {
 public:
  static Result<Spool> open(const std::string& path, uint64_t limit_bytes);

  // Makes room by dropping the oldest.
  Result<> put(const Upload& upload);
  // The oldest that is newer than `time_ns`, else the oldest of all. It stays until remove().
  std::optional<Upload> next_after(int64_t time_ns);
  void remove(int64_t time_ns);

  size_t count() const { return sizes_.size(); }
  uint64_t bytes() const { return bytes_; }
  uint64_t dropped_for_room() const { return dropped_for_room_; }
  uint64_t dropped_as_damaged() const { return dropped_as_damaged_; }

 private:
  Spool() = default;
  void make_room(uint64_t bytes);

  std::string path_;
  Fd folder_;
  uint64_t limit_bytes_ = 0;
  uint64_t bytes_ = 0;
  std::map<int64_t, uint64_t> sizes_;  // by time
  uint64_t dropped_for_room_ = 0;
  uint64_t dropped_as_damaged_ = 0;
};

}  // namespace hotprobe::agent
