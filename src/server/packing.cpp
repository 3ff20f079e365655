#include "server/packing.h"

#include <openssl/evp.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace hotprobe::server {
namespace {

constexpr int kLevel = 3;
constexpr uint64_t kMaxUnpackedBytes = 512 << 20;
// A shorter column cannot pay for a block's header and tables.
constexpr size_t kOwnBlockBytes = 128;

}  // namespace

Failure damaged_blob() {
  return Failure(Error{.message = "a stored blob is damaged", .error_number = EBADMSG});
}

Result<std::string> pack_columns(std::span<const std::string> columns) {
  std::string sizes;
  size_t total = 0;
  for (const std::string& column : columns) {
    append_uleb128(sizes, column.size());
    total += column.size();
  }
  total += sizes.size();
  if (total > kMaxUnpackedBytes) return fail("a blob would be too large");
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) return fail("out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), total);

  std::string blob(ZSTD_compressBound(total) + 16 * columns.size(), '\0');
  ZSTD_outBuffer out{blob.data(), blob.size(), 0};
  const auto put = [&](std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    const size_t left = ZSTD_compressStream2(context.get(), &out, &in, directive);
    return ZSTD_isError(left) == 0 && in.pos == in.size && (directive == ZSTD_e_continue || left == 0);
  };
  bool ok = put(sizes, ZSTD_e_continue);
  for (const std::string& column : columns)
    ok = ok && put(column, column.size() >= kOwnBlockBytes ? ZSTD_e_flush : ZSTD_e_continue);
  if (!ok || !put("", ZSTD_e_end)) return fail("cannot compress a blob");
  blob.resize(out.pos);
  return blob;
}

uint64_t unpacked_size(std::string_view blob) {
  const uint64_t size = ZSTD_getFrameContentSize(blob.data(), blob.size());
  return size > kMaxUnpackedBytes ? 0 : size;
}

Result<Columns> Columns::unpack(std::string_view blob, size_t count) {
  const uint64_t size = ZSTD_getFrameContentSize(blob.data(), blob.size());
  if (size > kMaxUnpackedBytes) return damaged_blob();
  Columns columns;
  columns.bytes_.resize(size);
  if (ZSTD_decompress(columns.bytes_.data(), size, blob.data(), blob.size()) != size) return damaged_blob();
  ByteReader in({columns.bytes_.data(), size});
  std::vector<uint64_t> sizes(count);
  for (uint64_t& each : sizes) each = in.uleb128();
  columns.readers_.reserve(count);
  for (const uint64_t each : sizes) columns.readers_.emplace_back(in.bytes(each));
  if (!in.ok()) return damaged_blob();
  return columns;
}

Result<> Columns::check() const {
  if (!std::ranges::all_of(readers_, &ByteReader::ok)) return damaged_blob();
  return {};
}

Digest digest_of(std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool ok = context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1;
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    ok = ok && EVP_DigestUpdate(context.get(), &size, sizeof(size)) == 1 &&
         EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  }
  std::array<uint8_t, EVP_MAX_MD_SIZE> whole{};
  if (!ok || EVP_DigestFinal_ex(context.get(), whole.data(), nullptr) != 1) throw std::bad_alloc();
  Digest digest;
  std::copy_n(whole.begin(), digest.size(), digest.begin());
  return digest;
}

}  // namespace hotprobe::server
