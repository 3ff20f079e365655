#include "dotnet/ipc/process.h"

#include "base/bytes.h"
#include "base/secrets.h"
#include "base/text.h"

namespace hotprobe::dotnet::ipc {
namespace {

constexpr std::string_view kAdvertisementMagic{"ADVR_V1\0", 8};

std::string read_string(ByteReader& reader) {
  std::u16string units = reader.utf16(reader.read<uint32_t>());
  if (units.ends_with(u'\0')) units.pop_back();
  return utf8_from_utf16(units);
}

}  // namespace

int ProcessInfo::major() const {
  std::string_view rest = version;
  return parse_number<int>(take_until(rest, '.')).value_or(0);
}

Result<ProcessInfo> parse_process_info(CommandId command, std::string_view payload) {
  ByteReader reader(payload);
  ProcessInfo info;
  info.pid = reader.read<uint64_t>();
  info.cookie = reader.read<Cookie>();
  info.command_line = mask_command(read_string(reader));
  info.os = read_string(reader);
  info.architecture = read_string(reader);
  if (command.id == kProcessInfo2.id) {
    info.entry_assembly = read_string(reader);
    info.version = read_string(reader);
    info.version.resize(std::min(info.version.size(), info.version.find('+')));  // the commit follows
  }
  if (!reader.ok()) return fail("the runtime's description of its process is cut");
  return info;
}

Result<ProcessInfo> query_process(Endpoint& endpoint, Deadline deadline) {
  for (const CommandId command : {kProcessInfo2, kProcessInfo}) {
    HP_TRY(const Reply reply, ask(endpoint, command, "", deadline));
    if (reply.error == 0) return parse_process_info(command, reply.payload);
  }
  return ProcessInfo{};
}

Result<> resume(Endpoint& endpoint, Deadline deadline) {
  HP_TRY(const Reply reply, ask(endpoint, kResumeRuntime, "", deadline));
  if (reply.error == 0 || reply.error == kUnknownCommand) return {};
  return fail("{} refused to resume (0x{:08X})", endpoint.name(), reply.error);
}

Result<Advertisement> parse_advertisement(std::string_view bytes) {
  if (bytes.size() != kAdvertisementBytes || !bytes.starts_with(kAdvertisementMagic))
    return fail("the greeting is not that of a .NET runtime");
  ByteReader reader(bytes.substr(kAdvertisementMagic.size()));
  return Advertisement{.cookie = reader.read<Cookie>(), .pid = reader.read<uint64_t>()};
}

std::string encode_advertisement(const Advertisement& advertisement) {
  std::string bytes(kAdvertisementMagic);
  append_raw(bytes, advertisement.cookie);
  append_raw(bytes, advertisement.pid);
  append_raw(bytes, uint16_t{0});
  return bytes;
}

}  // namespace hotprobe::dotnet::ipc
