#include "dotnet/clr/probe_code.h"
#include "dotnet/runtime/detect.h"
#include "wire/ring.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  using namespace dotnet::clr;
  std::vector<uint64_t> words(1024);
  std::atomic<uint64_t> read_position = 0;
  const wire::RingMemory memory{&read_position, reinterpret_cast<char*>(words.data()), words.size() * 8};
  input.copy(memory.data, memory.capacity);
  profile::RecordingBuilder builder(0, "", {}, {});
  ProbeCode code(builder, [](const std::string&) { return nullptr; });
  wire::RingReader reader(memory);
  uint32_t type = 0;
  std::string payload;
  while (reader.position() < memory.capacity) {
    // A target knows how seals are made, and the fuzzer would never guess one.
    memory.header_at(reader.position())->seal = wire::seal_for(reader.position());
    if (reader.read(type, payload) != wire::RingReader::Status::record) break;
    const auto record = decode_record(type, payload);
    if (!record) continue;
    if (const auto* cpu = std::get_if<SampleRecord>(&*record))
      code.find(cpu->snapshot().registers.ip(), cpu->sample.time_ns);
    if (const auto* call = std::get_if<wire::CallCode>(&*record)) code.calls_lock(call->return_address);
    std::visit(
        [&](const auto& known) {
          if constexpr (requires { code.add(known); }) code.add(known);
        },
        *record);
  }
  dotnet::runtime::version_from_deps(input);
  return 0;
}
