#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <climits>
#include <memory>

#include "base/text.h"

namespace hotprobe::formats {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;

Result<> set_input(z_stream& stream, std::string_view bytes) {
  if (bytes.size() > UINT_MAX) return fail("more than {} is too much for gzip", format_bytes(UINT_MAX));
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  return {};
}

// Runs one step of deflate or inflate, appends what it gives and returns its status.
int pump(z_stream& stream, int (*step)(z_stream*, int), int flush, std::string& out) {
  std::array<char, 65536> block;
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = block.size();
  const int status = step(&stream, flush);
  out.append(block.data(), block.size() - stream.avail_out);
  return status;
}

}  // namespace

Result<std::string> gzip(std::string_view bytes, int level) {
  z_stream stream{};
  HP_CHECK(set_input(stream, bytes));
  int status = deflateInit2(&stream, level, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, deflateEnd);
  std::string out;
  while (status == Z_OK) status = pump(stream, deflate, Z_FINISH, out);
  if (status != Z_STREAM_END) return fail("cannot compress: {}", zError(status));
  return out;
}

Result<std::string> gunzip(std::string_view bytes, size_t limit) {
  z_stream stream{};
  HP_CHECK(set_input(stream, bytes));
  int status = inflateInit2(&stream, kGzipWindowBits);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::string out;
  while (status == Z_OK) {
    status = pump(stream, inflate, Z_NO_FLUSH, out);
    if (out.size() > limit)
      return Failure(
          Error{.message = "it unpacks to more than " + format_bytes(limit), .error_number = E2BIG});
    // Files joined with cat are one valid gzip file.
    if (status == Z_STREAM_END && stream.avail_in > 0) status = inflateReset(&stream);
  }
  const size_t offset = bytes.size() - stream.avail_in;
  if (status == Z_BUF_ERROR) return fail("the gzip data is cut short at offset {}", offset);
  if (status != Z_STREAM_END) return fail("the gzip data is corrupt at offset {}", offset);
  return out;
}

}  // namespace hotprobe::formats
