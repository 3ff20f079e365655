#include "formats/archive.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/bytes.h"
#include "base/text.h"
#include "formats/gzip.h"

namespace hotprobe::formats {
namespace {

using Packing = Member::Packing;

constexpr size_t kPieceBytes = 256 << 10;
constexpr size_t kStartBytes = 32;
constexpr size_t kMostMembers = 10'000;
constexpr size_t kZipHeaderBytes = 30;
constexpr std::string_view kZipTrailerMark = "PK\x07\x08";

Result<Progress> copy(const ReadAt& read, const Member& member, const PieceHandler& handle) {
  for (uint64_t done = 0;;) {
    HP_TRY(const std::string_view piece,
           read(member.offset + done, std::min<uint64_t>(kPieceBytes, member.packed_size - done)));
    if (piece.empty()) return Progress{member.offset + done, done == member.packed_size};
    done += piece.size();
    HP_TRY(const bool more, handle(piece));
    if (!more) return Progress{member.offset + done};
  }
}

Result<Progress> unpack(const ReadAt& read, const Member& member, const PieceHandler& handle) {
  const bool gzipped = member.packing == Packing::gzip;
  z_stream stream{};
  int status = inflateInit2(&stream, gzipped ? MAX_WBITS + 16 : -MAX_WBITS);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::string out(kPieceBytes, '\0');
  uint64_t offset = member.offset;
  // It starts small, for those who want only the first bytes.
  for (size_t room = kStartBytes; status == Z_OK || (gzipped && status == Z_STREAM_END); room = out.size()) {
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
    return fail("the {} is corrupt at offset {}", gzipped ? "gzip data" : "archive", offset);
  return Progress{offset, status == Z_STREAM_END};
}

uint64_t zip64_packed_size(std::string_view extras) {
  constexpr uint16_t kZip64 = 1;
  for (ByteReader reader(extras); !reader.at_end();) {
    const auto kind = reader.read<uint16_t>();
    ByteReader body(reader.bytes(reader.read<uint16_t>()));
    if (kind == kZip64) return body.read<std::array<uint64_t, 2>>()[1];
  }
  return UINT64_MAX;
}

// The headers before each file are used, not the directory at the end, which a cut archive lacks.
Result<std::optional<Member>> read_zip_header(const ReadAt& read, uint64_t offset) {
  enum : uint8_t { kEncrypted = 1, kHasTrailer = 8, kStored = 0, kDeflated = 8 };
  HP_TRY(const std::string_view header, read(offset, kZipHeaderBytes));
  if (header.size() < kZipHeaderBytes || !is_zip(header)) return std::nullopt;
  ByteReader reader(header.substr(6));
  const auto [flags, method, time, date] = reader.read<std::array<uint16_t, 4>>();
  const auto [checksum, packed_size, size] = reader.read<std::array<uint32_t, 3>>();
  const auto [name_size, extras_size] = reader.read<std::array<uint16_t, 2>>();
  HP_TRY(const std::string_view rest, read(offset + kZipHeaderBytes, name_size + extras_size));
  if (rest.size() < size_t{name_size} + extras_size) return std::nullopt;
  Member member{
      .packing = method == kStored ? Packing::zip_stored : Packing::zip_deflated,
      .name = valid_utf8(rest.substr(0, name_size)),
      .offset = offset + kZipHeaderBytes + rest.size(),
      .packed_size = packed_size == UINT32_MAX ? zip64_packed_size(rest.substr(name_size)) : packed_size,
      .checksum = checksum,
      .has_trailer = (flags & kHasTrailer) != 0};
  if ((flags & kEncrypted) != 0) return fail("{} is encrypted in the archive; unzip it first", member.name);
  const bool size_is_unknown =
      method == kStored && member.has_trailer && packed_size == 0 && !member.name.ends_with('/');
  if ((method != kStored && method != kDeflated) || size_is_unknown)
    return fail("{} is packed in an unusual way at offset {}; unzip it first", member.name, offset);
  return member;
}

// Of the next header.
Result<uint64_t> offset_after(const ReadAt& read, const Member& member) {
  constexpr uint64_t kFarthest = uint64_t{1} << 60;
  if (!member.has_trailer) return member.offset + std::min(member.packed_size, kFarthest);
  HP_TRY(const Progress progress,
         stream_member(read, member, [](std::string_view) -> Result<bool> { return true; }));
  const uint64_t end = progress.offset;
  HP_TRY(const std::string_view trailer, read(end, 28));
  for (size_t size = 12; size + 4 <= trailer.size(); size += 4) {
    if (is_zip(trailer.substr(size))) return end + size;
  }
  return kFarthest;
}

Result<std::string> start_of(const ReadAt& read, const Member& member) {
  std::string start;
  HP_CHECK(stream_member(read, member, [&](std::string_view piece) -> Result<bool> {
    start += piece.substr(0, kStartBytes);
    return start.size() < kStartBytes;
  }));
  return start;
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
    HP_TRY(const std::string start, start_of(read, only));
    if (is_wanted(start)) members.push_back(only);
    return members;
  }
  uint64_t offset = 0;
  for (size_t count = 0; count < kMostMembers; ++count) {
    HP_TRY(const std::optional<Member> member, read_zip_header(read, offset));
    if (!member) break;
    HP_TRY(const std::string start, start_of(read, *member));
    if (is_wanted(start)) members.push_back(*member);
    HP_TRY(offset, offset_after(read, *member));
  }
  return members;
}

Result<Progress> stream_member(const ReadAt& read, const Member& member, const PieceHandler& handle) {
  const bool in_zip = member.packing == Packing::zip_stored || member.packing == Packing::zip_deflated;
  uLong checksum = 0;
  const PieceHandler summing = [&](std::string_view piece) {
    if (in_zip && !piece.empty())
      checksum = crc32(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    return handle(piece);
  };
  const bool packed = member.packing == Packing::gzip || member.packing == Packing::zip_deflated;
  HP_TRY(const Progress progress, packed ? unpack(read, member, summing) : copy(read, member, summing));
  if (!in_zip || !progress.complete) return progress;

  uint32_t expected = member.checksum;
  if (member.has_trailer) {
    HP_TRY(const std::string_view trailer, read(progress.offset, 8));
    if (trailer.size() < 8) return progress;
    expected = ByteReader(trailer.substr(trailer.starts_with(kZipTrailerMark) ? 4 : 0)).read<uint32_t>();
  }
  if (checksum != expected)
    return fail("the archive is corrupt: the data at offset {} has a wrong checksum", member.offset);
  return progress;
}

}  // namespace hotprobe::formats
