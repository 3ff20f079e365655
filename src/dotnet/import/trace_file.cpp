#include "dotnet/import/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "dotnet/nettrace/reader.h"
#include "formats/scratch_file.h"

namespace hotprobe::dotnet::import {
namespace {

using namespace formats;
using nettrace::starts_like_trace;

// It stops at the size that the file has now, so that every reading of a growing file sees the same.
Result<ReadAt> file_reader(int fd, std::shared_ptr<const Fd> owner) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return fail_errno("cannot read");
  const uint64_t end = status.st_size;
  return [fd, end, owner = std::move(owner), buffer = std::make_shared<std::string>()](
             uint64_t offset, size_t size) -> Result<std::string_view> {
    size = std::min<uint64_t>(size, end - std::min(offset, end));
    if (buffer->size() < size) buffer->resize(size);
    size_t filled = 0;
    while (filled < size) {
      const ssize_t got =
          pread(fd, buffer->data() + filled, size - filled, static_cast<off_t>(offset + filled));
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return fail_errno("cannot read");
      if (got > 0) filled += got;
    }
    return std::string_view(*buffer).substr(0, filled);
  };
}

Result<Fd> copy_to_scratch(int fd, std::string_view start) {
  HP_TRY(Fd copy, open_scratch_file());
  HP_CHECK(write_all(copy.get(), start));
  for (std::string buffer(size_t{1} << 16, '\0');;) {
    const ssize_t got = read(fd, buffer.data(), buffer.size());
    if (got == 0) return copy;
    if (got < 0 && errno != EINTR) return fail_errno("cannot read");
    if (got > 0) HP_CHECK(write_all(copy.get(), std::string_view(buffer).substr(0, got)));
  }
}

}  // namespace

bool is_trace(std::string_view start) {
  if (is_zip(start)) return true;
  const auto members = find_members(memory_reader(start), starts_like_trace);
  return members && !members->empty();
}

Result<TraceFile> TraceFile::open(int fd, std::string_view start) {
  struct stat status{};
  std::shared_ptr<const Fd> copy;
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
    HP_TRY(Fd scratch, copy_to_scratch(fd, start));
    copy = std::make_shared<Fd>(std::move(scratch));
  }
  HP_TRY(ReadAt read, file_reader(copy ? copy->get() : fd, copy));
  return locate(std::move(read));
}

Result<TraceFile> TraceFile::in_memory(std::string_view bytes) {
  return locate(memory_reader(bytes));
}

Result<TraceFile> TraceFile::locate(ReadAt read) {
  HP_TRY(const std::vector<Member> members, find_members(read, starts_like_trace));
  HP_TRY(const std::string_view magic, read(0, 4));
  if (members.empty() && is_zip(magic)) return fail("this zip archive holds no .nettrace or .netperf file");
  if (members.empty()) return fail("no nettrace header at offset 0");
  if (members.size() > 1)
    return fail("this zip archive holds {} traces, such as {} and {}; unzip it and name one", members.size(),
                members[0].name, members[1].name);
  TraceFile file;
  file.read_ = std::move(read);
  file.member_ = members.front();
  return file;
}

Result<TraceEnd> TraceFile::read(nettrace::Handler& handler) const {
  nettrace::Reader reader(handler);
  const PieceHandler push = [&](std::string_view piece) -> Result<bool> {
    HP_CHECK(reader.push(piece));
    return true;
  };
  HP_CHECK(stream_member(read_, member_, push));
  HP_CHECK(reader.check_end());
  TraceEnd end{.lost_events = reader.lost_events()};
  if (!reader.finished())
    end.partial_reason = fmt::format("the trace is cut short after offset {}", reader.offset());
  return end;
}

}  // namespace hotprobe::dotnet::import
