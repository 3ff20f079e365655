#include "profile/file_format.h"

#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/bytes.h"
#include "base/secrets.h"
#include "base/text.h"
#include "profile/chunk_body.h"
#include "profile/merger.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxBodyBytes = size_t{256} << 20;
constexpr size_t kReadStepBytes = size_t{1} << 20;
constexpr int kCompressionLevel = 3;
constexpr uint32_t kChunkTag = 0x4B4E4843;  // "CHNK"
constexpr uint32_t kEndTag = 0x454E4F44;    // "DONE"

// The header has a checksum of its own: a damaged size must not pass for a cut file.
struct BlockHeader {
  uint32_t tag = 0;
  uint32_t size = 0;
  uint32_t payload_crc = 0;
  uint32_t header_crc = 0;
};

uint32_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string encode_block(uint32_t tag, std::string_view payload) {
  std::string block;
  for (const uint32_t field : {tag, static_cast<uint32_t>(payload.size()), checksum(payload)}) {
    append_raw(block, field);
  }
  append_raw(block, checksum(block));
  block += payload;
  return block;
}

// Memory follows what really comes out, not the size that the frame claims.
Result<std::string> decompress(std::string_view payload) {
  const uint64_t claimed = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (claimed > kMaxBodyBytes) return fail("it is not zstd data of at most {}", format_bytes(kMaxBodyBytes));
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) return fail("out of memory");
  std::string body;
  ZSTD_inBuffer in{payload.data(), payload.size(), 0};
  for (size_t filled = 0;;) {
    body.resize(std::min<size_t>(claimed + 1, filled + kReadStepBytes));
    ZSTD_outBuffer out{body.data(), body.size(), filled};
    const size_t status = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(status) != 0) return fail("zstd: {}", ZSTD_getErrorName(status));
    if (status == 0) {
      body.resize(out.pos);
      return body;
    }
    if (std::exchange(filled, out.pos) == out.pos) return fail("its zstd data is incomplete");
  }
}

Failure corrupt(uint64_t offset, std::string_view cause) {
  return fail("the recording is corrupt at offset {}: {}", offset, cause);
}

}  // namespace

std::string encode_file_header() {
  std::string header(kFileMagic);
  append_raw(header, kFileVersion);
  return header;
}

Result<std::string> encode_chunk(const Recording& chunk) {
  const Result<std::string> body = encode_body(chunk);
  if (!body) return wrap(body.error(), "the recording is too large for one chunk");
  if (body->size() > kMaxBodyBytes) {
    return fail("the recording is too large for one chunk: more than {}", format_bytes(kMaxBodyBytes));
  }
  std::string payload(ZSTD_compressBound(body->size()), '\0');
  const size_t size =
      ZSTD_compress(payload.data(), payload.size(), body->data(), body->size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) return fail("cannot compress the recording: {}", ZSTD_getErrorName(size));
  return encode_block(kChunkTag, {payload.data(), size});
}

std::string encode_file_end() {
  return encode_block(kEndTag, "");
}

Result<std::string> encode_file(const Recording& recording) {
  HP_TRY(const std::string chunk, encode_chunk(recording));
  return encode_file_header() + chunk + encode_file_end();
}

FileReader::FileReader(std::string_view bytes)
    : read_([bytes](size_t size) mutable -> Result<std::string> {
        std::string part(bytes.substr(0, size));
        bytes.remove_prefix(part.size());
        return part;
      }) {}

// In steps, so that a false size costs no more memory than the input has bytes.
Result<std::string> FileReader::read(size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    HP_TRY(const std::string part, read_(std::min(size - bytes.size(), kReadStepBytes)));
    if (part.empty()) break;
    bytes += part;
  }
  offset_ += bytes.size();
  return bytes;
}

Result<> FileReader::read_header() {
  HP_TRY(const std::string header, read(kFileMagic.size() + sizeof(kFileVersion)));
  if (!kFileMagic.starts_with(header.substr(0, kFileMagic.size()))) {
    return corrupt(0, "it does not begin like a .hotprobe file");
  }
  ByteReader fields(header);
  fields.skip(kFileMagic.size());
  const auto version = fields.read<uint32_t>();
  if (!fields.ok()) return fail("the recording is cut at offset {}, inside its header", offset_);
  if (version == 0) return corrupt(kFileMagic.size(), "there is no format version 0");
  if (version > kFileVersion) {
    return fail_with_fix(fmt::format("the recording has format version {} (at offset {}), and this hotprobe "
                                     "reads up to version {}",
                                     version, kFileMagic.size(), kFileVersion),
                         "use a newer hotprobe");
  }
  return {};
}

Result<std::optional<Recording>> FileReader::end_at_cut(uint64_t whole_bytes) {
  finished_ = true;
  const int64_t end_ns = last_end_ns_.value_or(0);
  return Recording{
      .start_ns = end_ns,
      .end_ns = end_ns,
      .partial_reason =
          last_end_ns_
              ? fmt::format("the file is cut short; its last whole chunk ends at offset {}", whole_bytes)
              : fmt::format("the file is cut short at offset {}, before its first chunk ends", offset_)};
}

Result<std::optional<Recording>> FileReader::next() {
  last_block_.clear();
  if (finished_) return std::nullopt;
  if (offset_ == 0) HP_CHECK(read_header());

  const uint64_t start = offset_;
  HP_TRY(const std::string header_bytes, read(sizeof(BlockHeader)));
  if (header_bytes.size() < sizeof(BlockHeader)) return end_at_cut(start);
  const auto header = ByteReader(header_bytes).read<BlockHeader>();
  if (header.header_crc != checksum(header_bytes.substr(0, offsetof(BlockHeader, header_crc)))) {
    return corrupt(start, "the checksum of a chunk's header does not match");
  }
  if (header.tag == kEndTag) {
    finished_ = true;
    HP_TRY(const std::string extra, read(1));
    if (!extra.empty()) return corrupt(offset_ - 1, "there is more after the end marker");
    return std::nullopt;
  }
  if (header.tag != kChunkTag || header.size > ZSTD_compressBound(kMaxBodyBytes)) {
    return corrupt(start, "a chunk has an unknown tag or is too large");
  }

  HP_TRY(const std::string payload, read(header.size));
  if (payload.size() < header.size) return end_at_cut(start);
  if (header.payload_crc != checksum(payload))
    return corrupt(start, "the checksum of a chunk does not match");
  if (const uint64_t claimed = ZSTD_getFrameContentSize(payload.data(), payload.size());
      claimed < ZSTD_CONTENTSIZE_ERROR && claimed > budget_) {
    return fail_with_code(E2BIG, "the recording unpacks to more than its limit");
  }
  const Result<std::string> body = decompress(payload);
  if (!body) return corrupt(start, body.error().message);
  budget_ -= body->size();
  Result<Recording> chunk = decode_body(*body, budget_);
  if (!chunk) {
    Error error = corrupt(start, chunk.error().message).error();
    error.error_number = chunk.error().error_number;
    return Failure(std::move(error));
  }
  if (const Result<> valid = validator_.check(*chunk); !valid) return corrupt(start, valid.error().message);
  // Not every writer masked them.
  for (Process& process : chunk->processes) process.command = mask_command(process.command);
  last_end_ns_ = chunk->end_ns;
  last_block_ = header_bytes + payload;
  return std::move(*chunk);
}

Result<Recording> decode_file(std::string_view bytes) {
  FileReader reader(bytes);
  Merger merger;
  for (;;) {
    HP_TRY(std::optional<Recording> chunk, reader.next());
    if (!chunk) return std::move(merger).take();
    merger.add(std::move(*chunk));
  }
}

}  // namespace hotprobe::profile
