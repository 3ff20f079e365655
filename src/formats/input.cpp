#include "formats/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.h"
#include "base/text.h"
#include "formats/folded.h"
#include "formats/gzip.h"
#include "formats/imported.h"
#include "formats/perf_script.h"
#include "formats/pprof.h"
#include "formats/speedscope_reader.h"
#include "profile/file_format.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

constexpr size_t kMaxImportBytes = size_t{512} << 20;

bool is_hotprobe(std::string_view bytes) {
  return !bytes.empty() && kFileMagic.starts_with(bytes.substr(0, 4));
}

// Windows PowerShell writes UTF-16, with a byte order mark, when output is redirected.
std::optional<std::string> text_from_utf16(std::string_view bytes) {
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if ((!little_endian && !bytes.starts_with("\xFE\xFF")) || bytes.size() % 2 != 0) return std::nullopt;
  std::u16string units(bytes.size() / 2, u'\0');
  const size_t high = little_endian ? 1 : 0;
  for (size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<uint8_t>(bytes[2 * i + high]) << 8 | static_cast<uint8_t>(bytes[2 * i + 1 - high]);
  }
  return utf8_from_utf16(units);
}

Failure unreadable(std::string_view what, Importers importers) {
  std::string extensions = ".hotprobe";
  for (const Importer& importer : importers) extensions.append(", ") += importer.extension;
  return fail("{}; hotprobe reads {}, pprof, folded, speedscope and perf script files", what, extensions);
}

Result<Recording> import_text(std::string_view text, Importers importers) {
  text = without_byte_order_mark(text);
  if (trim(text).empty()) return fail("the file is empty");
  if (is_json_object(text)) return read_speedscope(text, importers);
  if (is_perf_script(text)) return read_perf_script(text, importers);
  Result<Recording> folded = read_folded(text);
  if (folded) return folded;
  const std::string start = to_lower(trim(text).substr(0, 16));
  if (start.starts_with("{}") || start.starts_with("[{"))
    return unreadable("this looks like JSON", importers);
  if (start.starts_with("<!doctype")) return unreadable("this is an HTML page", importers);
  return folded;
}

Result<Recording> import_profile(std::string_view bytes, Importers importers) {
  if (const auto text = text_from_utf16(bytes)) return import_text(*text, importers);
  // Every pprof file has a zero byte: the length of its first string.
  if (!bytes.contains('\0')) return import_text(bytes, importers);
  for (const Importer& importer : importers) HP_CHECK(importer.diagnose(bytes));
  if (bytes.starts_with("PERFILE2"))
    return fail_with_fix("this is perf's own file",
                         "read what perf script prints: perf script | hotprobe report -");
  Result<Recording> pprof = read_pprof(bytes);
  if (pprof) return pprof;
  return fail_with_fix(
      "not a .hotprobe or folded file, nor valid pprof: " + pprof.error().message,
      "unless the file is damaged: save text as UTF-8 or with a byte order mark, and gzip a file only once");
}

Result<> read_chunks(FileReader reader, const ChunkHandler& handle) {
  for (;;) {
    HP_TRY(std::optional<Recording> chunk, reader.next());
    if (!chunk) return {};
    HP_CHECK(handle(std::move(*chunk)));
  }
}

Result<std::string> read_up_to(int fd, size_t size) {
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (filled < size) {
    const ssize_t got = read(fd, bytes.data() + filled, size - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return fail_errno("cannot read");
    if (got > 0) filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

Result<> read_descriptor(int fd, Importers importers, const ChunkHandler& handle) {
  HP_TRY(std::string bytes, read_up_to(fd, 32));
  if (is_hotprobe(bytes)) {
    const auto read_on = [&](size_t size) -> Result<std::string> {
      if (bytes.empty()) return read_up_to(fd, size);
      std::string part = bytes.substr(0, size);
      bytes.erase(0, size);
      return part;
    };
    return read_chunks(FileReader(read_on), handle);
  }

  HP_TRY(const std::string more, read_up_to(fd, 4096));
  bytes += more;
  for (const Importer& importer : importers)
    if (importer.recognizes(bytes)) return importer.read(fd, bytes, handle);

  struct stat status{};
  const size_t expected = fstat(fd, &status) == 0 ? status.st_size : 0;
  if (expected <= kMaxImportBytes) bytes.reserve(expected);
  while (std::max(expected, bytes.size()) <= kMaxImportBytes) {
    HP_TRY(const std::string part, read_up_to(fd, size_t{1} << 20));
    if (part.empty()) return decode_profile(bytes, importers, handle);
    bytes += part;
  }
  return fail("a pprof, folded, speedscope or perf script file may have at most {}",
              format_bytes(kMaxImportBytes));
}

}  // namespace

Result<> decode_profile(std::string_view bytes, Importers importers, const ChunkHandler& handle) {
  for (const Importer& importer : importers)
    if (importer.recognizes(bytes)) return importer.decode(bytes, handle);
  std::string unpacked;
  if (is_gzip(bytes)) {
    HP_TRY(unpacked, gunzip(bytes, kMaxImportBytes));
    bytes = unpacked;
  }
  if (is_hotprobe(bytes)) return read_chunks(FileReader(bytes), handle);
  HP_TRY(Recording recording, import_profile(bytes, importers));
  return handle(std::move(recording));
}

Result<> read_profile(const std::string& path, Importers importers, const ChunkHandler& handle) {
  const Fd fd(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return fail_errno("cannot open {}", path);
  const Result<> read = read_descriptor(fd.get(), importers, handle);
  if (!read) return wrap(read.error(), path);
  return {};
}

}  // namespace hotprobe::formats
