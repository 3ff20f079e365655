#include <sys/stat.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/secrets.h"
#include "cli/commands/commands.h"
#include "cli/flags/server_link.h"
#include "files/inputs.h"
#include "profile/file_format.h"
#include "profile/redact.h"
#include "views/page.h"

namespace hotprobe::cli {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kPieceChunks = 30;

struct UploadArguments {
  std::string file;
  std::vector<std::string> more_files;
  ServerLink link;
  bool json = false;
};

// What FileReader gives for the missing end of a file.
bool stands_for_cut(const profile::Recording& chunk) {
  return !chunk.partial_reason.empty() && chunk.engine.empty() && chunk.samples.empty();
}

// Only a .hotprobe file: any other can hold secrets that its import leaves out.
std::optional<std::string> small_recording(const std::string& path) {
  struct stat status{};
  if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  Result<std::string> bytes = read_file(path, kPieceBytes);
  return bytes && bytes->starts_with(profile::kFileMagic) ? std::optional(std::move(*bytes)) : std::nullopt;
}

// A file of any size goes in pieces of whole chunks. The server knows a chunk by its content, so the pieces
// need not be the same next time.
Result<> upload_file(server::Uploader& uploader, const std::string& path) {
  std::string piece;
  size_t chunks = 0;
  const auto send_piece = [&] {
    return uploader.send(profile::encode_file_header() + std::exchange(piece, {}) +
                         profile::encode_file_end());
  };
  const std::optional<std::string> small = small_recording(path);
  bool redacted = false;
  HP_CHECK(files::read_input(path, std::nullopt, [&](profile::Recording&& chunk) -> Result<> {
    if (stands_for_cut(chunk)) return {};
    ++chunks;
    redacted |= profile::redact(chunk);
    // Reading has masked these already, and the file's bytes may not be.
    for (const profile::Process& process : chunk.processes) redacted |= process.command.contains(kMasked);
    HP_TRY(const std::string block, profile::encode_chunk(chunk));
    piece += block;
    return !small && (piece.size() >= kPieceBytes || chunks % kPieceChunks == 0) ? send_piece() : Result<>();
  }));
  if (chunks == 0) return fail("{} has no whole chunk to upload", path);
  // A server knows what version 0.1 has stored only by its very bytes.
  if (small && !redacted) return uploader.send(*small);
  return piece.empty() ? Result<>() : send_piece();
}

Result<> upload(const UploadArguments& arguments) {
  HP_TRY(server::Uploader uploader, arguments.link.uploader());
  HP_CHECK(upload_file(uploader, arguments.file));
  for (const std::string& path : arguments.more_files) HP_CHECK(upload_file(uploader, path));
  if (!arguments.json) return views::print_result(uploader.summary() + "\n");
  return views::print_result(
      fmt::format("{{\"service\": {}, \"profiles\": {}, \"duplicates\": {}, \"url\": {}}}\n",
                  json_string(arguments.link.service), uploader.profiles(), uploader.duplicates(),
                  json_string(uploader.page_url())));
}

}  // namespace

void add_upload_command(CommandLine& command_line) {
  Command& command = command_line.add("upload", "Send recordings to a hotprobe server");
  const auto arguments = std::make_shared<UploadArguments>();
  command.argument("FILE", arguments->file, "A recording, or a profile of another tool");
  command.further_arguments("MORE", arguments->more_files, "Further files");
  arguments->link.add_to(command, "Where `hotprobe server` listens", "Label it, such as version=1.4");
  command.flag("--json", arguments->json, "Print JSON");
  command.example(
      "  hotprobe upload app.hotprobe --server http://localhost:7070 --service shop --label version=1.4");
  command.run([arguments] { return upload(*arguments); });
}

}  // namespace hotprobe::cli
