#include "dotnet/clr/records.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::dotnet::clr {
namespace {

using wire::RecordType;

constexpr size_t kMaxNameUnits = 256;
constexpr int64_t kMaxSpanNs = 3600 * kSecond;

bool is_span(int64_t ns) {
  return ns >= 0 && ns <= kMaxSpanNs;
}

template <typename T>
std::vector<T> read_rest_as(ByteReader& reader) {
  std::vector<T> items(reader.remaining() / sizeof(T));
  for (T& item : items) item = reader.read<T>();
  return items;
}

std::string read_name(ByteReader& reader) {
  return utf8_from_utf16(reader.utf16(reader.remaining() / 2).substr(0, kMaxNameUnits));
}

std::optional<Record> read_sample(ByteReader& reader) {
  const auto sample = reader.read<wire::Sample>();
  const uint64_t size =
      uint64_t{sample.top_bytes} + uint64_t{sample.link_count} * sizeof(wire::FrameLink) + sample.root_bytes;
  if (size + sample.object_bytes != reader.remaining() || sample.object_bytes > wire::kMaxCopyBytes ||
      sample.code_bytes > sample.code.size() || !is_span(sample.cpu_ns) ||
      sample.origin > wire::Origin::unsampled || sample.state > wire::ThreadState::asleep) {
    return std::nullopt;
  }
  return SampleRecord{sample, std::string(reader.bytes(size)), std::string(reader.rest())};
}

std::optional<Record> read_method(ByteReader& reader) {
  MethodRecord record{reader.read<wire::Method>()};
  if (record.method.status > wire::Method::Status::ask_again) return std::nullopt;
  const std::string text = utf8_from_utf16(reader.utf16(reader.remaining() / 2));
  std::string_view rest = text;
  for (std::string* part : {&record.name, &record.type, &record.assembly, &record.module_path}) {
    *part = take_until(rest, '\0');
  }
  return record;
}

std::optional<Record> read_record(RecordType type, ByteReader& reader) {
  switch (type) {
    case RecordType::hello:
      return reader.read<wire::Hello>();
    case RecordType::sample:
      return read_sample(reader);
    case RecordType::wall_tick:
      return reader.read<wire::WallTick>();
    case RecordType::thread_started:
      return reader.read<wire::ThreadStarted>();
    case RecordType::thread_ended:
      return reader.read<wire::ThreadEnded>();
    case RecordType::thread_name:
      return NameRecord{reader.read<wire::ThreadName>(), read_name(reader)};
    case RecordType::gc_pause:
      return reader.read<wire::GcPause>();
    case RecordType::method:
      return read_method(reader);
    case RecordType::il_map:
      return IlMapRecord{reader.read<wire::IlMap>().method_start, read_rest_as<wire::IlRange>(reader)};
    case RecordType::call_code:
      return reader.read<wire::CallCode>();
    case RecordType::code_unloaded:
      return UnloadRecord{reader.read<wire::CodeUnloaded>(), read_name(reader)};
    case RecordType::module_loaded:
      return reader.read<wire::ModuleLoaded>();
    case RecordType::module_unloaded:
      return reader.read<wire::ModuleUnloaded>();
    case RecordType::goodbye:
      return reader.read<wire::Goodbye>();
  }
  return std::nullopt;
}

bool is_known(size_t register_number, const wire::Sample& sample) {
  using wire::Origin;
  if (register_number == wire::kIp) return sample.origin != Origin::runtime_frame;
  if (register_number == wire::kFp) return sample.origin != Origin::system_call;
  return register_number == wire::kSp || sample.origin == Origin::signal;
}

}  // namespace

arch::Snapshot SampleRecord::snapshot() const {
  static_assert(wire::kRegisterCount == arch::Registers::kCount);
  arch::Snapshot snapshot{.time_ns = sample.time_ns, .in_call = sample.origin == wire::Origin::native_call};
  for (unsigned i = 0; i < sample.registers.size(); ++i) {
    if (is_known(i, sample)) snapshot.registers.set(i, sample.registers[i]);
  }
  snapshot.code.add(sample.code_address, {sample.code.data(), sample.code_bytes});

  ByteReader reader(stack_bytes);
  snapshot.stack.add(snapshot.registers.sp(), reader.bytes(sample.top_bytes));
  for (uint32_t i = 0; i < sample.link_count; ++i) {
    const auto address = reader.read<uint64_t>();
    snapshot.stack.add(address, reader.bytes(sizeof(wire::FrameLink) - sizeof address));
  }
  if (sample.root_bytes > 0) snapshot.stack.add(sample.root_address, reader.rest());
  return snapshot;
}

std::optional<Record> decode_record(uint32_t type, std::string_view payload) {
  ByteReader reader(payload);
  auto record = read_record(static_cast<RecordType>(type), reader);
  if (!reader.ok() || !reader.at_end()) return std::nullopt;
  return record;
}

}  // namespace hotprobe::dotnet::clr
