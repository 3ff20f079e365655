#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <climits>
#include <memory>

#include "base/text.h"
#include "formats/archive.h"

namespace hotprobe::formats {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;

}  // namespace

Result<std::string> gzip(std::string_view bytes, int level) {
  if (bytes.size() > UINT_MAX) return fail("more than {} is too much for gzip", format_bytes(UINT_MAX));
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  int status = deflateInit2(&stream, level, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, deflateEnd);
  std::string out;
  while (status == Z_OK) {
    std::array<char, 65536> block;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = deflate(&stream, Z_FINISH);
    out.append(block.data(), block.size() - stream.avail_out);
  }
  if (status != Z_STREAM_END) return fail("cannot compress: {}", zError(status));
  return out;
}

Result<std::string> gunzip(std::string_view bytes, size_t limit) {
  std::string out;
  const PieceHandler keep = [&](std::string_view piece) -> Result<bool> {
    if (piece.size() > limit - out.size())
      return Failure(
          Error{.message = "it unpacks to more than " + format_bytes(limit), .error_number = E2BIG});
    out += piece;
    return true;
  };
  HP_TRY(const Progress progress,
         stream_member(memory_reader(bytes), {.packing = Member::Packing::gzip}, keep));
  if (!progress.complete) return fail("the gzip data is cut short at offset {}", progress.offset);
  return out;
}

}  // namespace hotprobe::formats
