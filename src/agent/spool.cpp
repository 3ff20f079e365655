#include "agent/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"

namespace hotprobe::agent {
namespace {

constexpr std::string_view kSuffix = ".upload";
constexpr const char* kUnfinishedName = "unfinished";
constexpr size_t kMaxFileBytes = 32 << 20;
constexpr uint64_t kBlockBytes = 4096;

std::string file_name(int64_t time_ns) {
  return fmt::format("{}{}", time_ns, kSuffix);
}

uint64_t on_disk(uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace

// The size of the fields, in eight bytes, shows whether the file is whole. Each begins with its own, in four.
std::string encode_upload(const Upload& upload) {
  std::vector<std::string_view> fields{upload.service, upload.body};
  for (const auto& [name, value] : upload.labels) fields.insert(fields.end(), {name, value});
  std::string joined;
  for (const std::string_view field : fields) {
    append_raw(joined, static_cast<uint32_t>(field.size()));
    joined += field;
  }
  std::string bytes;
  append_raw(bytes, uint64_t{joined.size()});
  return bytes + joined;
}

std::optional<Upload> decode_upload(int64_t time_ns, std::string_view bytes) {
  ByteReader file(bytes);
  ByteReader fields(file.bytes(file.read<uint64_t>()));
  const auto next = [&] { return std::string(fields.bytes(fields.read<uint32_t>())); };
  Upload upload{.time_ns = time_ns, .service = next(), .body = next()};
  while (fields.ok() && !fields.at_end()) upload.labels.insert({next(), next()});
  return fields.ok() ? std::optional(std::move(upload)) : std::nullopt;
}

Result<Spool> Spool::open(const std::string& path, uint64_t limit_bytes) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
  Spool spool;
  spool.path_ = path;
  spool.limit_bytes_ = limit_bytes;
  spool.folder_.reset(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const int folder = spool.folder_.get();
  if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS) != 0) {
    return fail_with_fix(fmt::format("cannot make or write the spool folder {}", path),
                         "set spool to a folder that the agent can write");
  }
  unlinkat(folder, kUnfinishedName, 0);
  HP_TRY(const auto names, list_folder_at(folder, "."));
  for (const std::string& name : names) {
    const auto time_ns = parse_number<int64_t>(std::string_view(name).substr(0, name.find('.')));
    struct stat status{};
    if (!time_ns || name != file_name(*time_ns) ||
        fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode)) {
      continue;
    }
    spool.bytes_ += spool.sizes_[*time_ns] = on_disk(status.st_size);
  }
  spool.make_room(0);
  return spool;
}

void Spool::make_room(uint64_t bytes) {
  for (; !sizes_.empty() && bytes_ + bytes > limit_bytes_; ++dropped_for_room_) remove(sizes_.begin()->first);
}

// Without fsync: what a power cut damages is found on reading, and counted.
Result<> Spool::put(const Upload& upload) {
  if (sizes_.contains(upload.time_ns)) return {};
  const std::string bytes = encode_upload(upload);
  if (on_disk(bytes.size()) > limit_bytes_) {
    ++dropped_for_room_;
    return {};
  }
  make_room(on_disk(bytes.size()));
  const Fd file(openat(folder_.get(), kUnfinishedName, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), bytes) ||
      renameat(folder_.get(), kUnfinishedName, folder_.get(), file_name(upload.time_ns).c_str()) != 0) {
    Failure failure = fail_errno("cannot write to the spool {}", path_);
    unlinkat(folder_.get(), kUnfinishedName, 0);
    return failure;
  }
  bytes_ += sizes_[upload.time_ns] = on_disk(bytes.size());
  return {};
}

std::optional<Upload> Spool::next_after(int64_t time_ns) {
  for (; !sizes_.empty(); ++dropped_as_damaged_) {
    const auto newer = sizes_.upper_bound(time_ns);
    const int64_t chosen_ns = (newer != sizes_.end() ? newer : sizes_.begin())->first;
    const std::string bytes = read_file_at(folder_.get(), file_name(chosen_ns), kMaxFileBytes).value_or("");
    if (auto upload = decode_upload(chosen_ns, bytes)) return upload;
    remove(chosen_ns);
  }
  return std::nullopt;
}

void Spool::remove(int64_t time_ns) {
  const auto entry = sizes_.extract(time_ns);
  if (!entry) return;
  bytes_ -= entry.mapped();
  unlinkat(folder_.get(), file_name(time_ns).c_str(), 0);
}

}  // namespace hotprobe::agent
