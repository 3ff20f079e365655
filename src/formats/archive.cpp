#include "formats/archive.h"

#define ZLIB_CONST
#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/text.h"
#include "formats/gzip.h"

namespace hotprobe::formats {
namespace {

using Packing = Member::Packing;

constexpr size_t kPieceBytes = 256 << 10;
constexpr size_t kStartBytes = 32;
constexpr size_t kMaxMembers = 10'000;

Result<Progress> stream_plain(const ReadAt& read, const PieceHandler& handle) {
  for (uint64_t offset = 0;;) {
    HP_TRY(const std::string_view piece, read(offset, kPieceBytes));
    if (piece.empty()) return Progress{offset, true};
    offset += piece.size();
    HP_TRY(const bool more, handle(piece));
    if (!more) return Progress{offset};
  }
}

Result<Progress> stream_gzip(const ReadAt& read, const PieceHandler& handle) {
  z_stream stream{};
  int status = inflateInit2(&stream, MAX_WBITS + 16);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::string out(kPieceBytes, '\0');
  uint64_t offset = 0;
  // It starts small, for those who want only the first bytes.
  for (size_t room = kStartBytes; status == Z_OK || status == Z_STREAM_END; room = out.size()) {
    if (stream.avail_in == 0) {
      HP_TRY(const std::string_view piece, read(offset, kPieceBytes / 4));
      if (piece.empty() && status == Z_STREAM_END) break;
      stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
      stream.avail_in = piece.size();
      offset += piece.size();
    }
    // Several gzip streams in a row are one file, as from cat or bgzip, and zeros may pad it.
    if (status == Z_STREAM_END) {
      for (; stream.avail_in > 0 && *stream.next_in == 0; --stream.avail_in) ++stream.next_in;
      if (stream.avail_in == 0) continue;
      inflateReset(&stream);
    }
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = room;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) break;
    HP_TRY(const bool more, handle(std::string_view(out).substr(0, room - stream.avail_out)));
    if (!more) return Progress{offset - stream.avail_in};
  }
  offset -= stream.avail_in;
  if (status != Z_STREAM_END && status != Z_BUF_ERROR)
    return fail("the gzip data is corrupt at offset {}", offset);
  return Progress{offset, status == Z_STREAM_END};
}

// Reads the header before each file, and not the directory at the end, which a cut archive lacks.
class ZipReader {
 public:
  explicit ZipReader(const ReadAt& read) : read_(read) {
    archive_read_support_format_zip_streamable(archive_.get());
    archive_read_open(archive_.get(), this, nullptr, supply, nullptr);
  }

  // Goes to the next file. False after the last.
  Result<bool> next() {
    const int status = archive_read_next_header(archive_.get(), &entry_);
    if (status < ARCHIVE_WARN) HP_CHECK(check_cut());
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return false;
    if (archive_entry_is_encrypted(entry_) != 0)
      return fail("{} is encrypted in the archive; unzip it first", name());
    return true;
  }

  std::string name() const {
    const char* path = archive_entry_pathname(entry_);
    return path != nullptr ? valid_utf8(path) : "a file whose name is not ASCII";
  }

  Result<Progress> stream(const PieceHandler& handle) {
    for (bool more = true; more;) {
      const void* data = nullptr;
      size_t size = 0;
      la_int64_t position = 0;
      const int status = archive_read_data_block(archive_.get(), &data, &size, &position);
      if (status == ARCHIVE_EOF) return Progress{offset(), true};
      if (status != ARCHIVE_OK) HP_CHECK(check_cut());
      if (status != ARCHIVE_OK) break;
      HP_TRY(more, handle({static_cast<const char*>(data), size}));
    }
    return Progress{offset()};
  }

 private:
  static la_ssize_t supply(archive* /*caller*/, void* reader, const void** data) {
    ZipReader& self = *static_cast<ZipReader*>(reader);
    self.piece_ = self.read_(self.supplied_, kPieceBytes / 4);
    if (!self.piece_) return ARCHIVE_FATAL;
    self.supplied_ += self.piece_->size();
    *data = self.piece_->data();
    return static_cast<la_ssize_t>(self.piece_->size());
  }

  uint64_t offset() const { return archive_filter_bytes(archive_.get(), 0); }

  // After an error of the library. It succeeds if the archive has only ended early.
  Result<> check_cut() const {
    HP_CHECK(piece_);
    if (piece_->empty()) return {};
    const char* cause = archive_error_string(archive_.get());
    return fail("the archive has unreadable data or a wrong checksum near offset {}: {}", offset(),
                cause != nullptr ? trim(cause) : "");
  }

  const ReadAt& read_;
  Result<std::string_view> piece_;  // the last that the library was given
  uint64_t supplied_ = 0;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  archive_entry* entry_ = nullptr;
};

PieceHandler keep_start(std::string& start) {
  return [&start](std::string_view piece) -> Result<bool> {
    start += piece.substr(0, kStartBytes);
    return start.size() < kStartBytes;
  };
}

}  // namespace

ReadAt memory_reader(std::string_view bytes) {
  return [bytes](uint64_t offset, size_t size) -> Result<std::string_view> {
    return bytes.substr(std::min<uint64_t>(offset, bytes.size()), size);
  };
}

Result<std::vector<Member>> find_members(const ReadAt& read,
                                         const std::function<bool(std::string_view start)>& is_wanted) {
  std::vector<Member> members;
  HP_TRY(const std::string_view magic, read(0, 4));
  if (!is_zip(magic)) {
    const Member only{.packing = is_gzip(magic) ? Packing::gzip : Packing::none};
    std::string start;
    HP_CHECK(stream_member(read, only, keep_start(start)));
    if (is_wanted(start)) members.push_back(only);
    return members;
  }
  ZipReader zip(read);
  for (size_t index = 0; index < kMaxMembers; ++index) {
    HP_TRY(const bool found, zip.next());
    if (!found) break;
    std::string start;
    HP_CHECK(zip.stream(keep_start(start)));
    if (is_wanted(start)) members.push_back({Packing::zip, zip.name(), index});
  }
  return members;
}

Result<Progress> stream_member(const ReadAt& read, const Member& member, const PieceHandler& handle) {
  if (member.packing == Packing::none) return stream_plain(read, handle);
  if (member.packing == Packing::gzip) return stream_gzip(read, handle);
  ZipReader zip(read);
  for (size_t index = 0; index <= member.index; ++index) {
    HP_TRY(const bool found, zip.next());
    if (!found) return Progress{};
  }
  return zip.stream(handle);
}

}  // namespace hotprobe::formats
