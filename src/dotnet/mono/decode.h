// Names and fields for the events of kProfilerProvider, which come without metadata.
#pragma once

#include "base/bytes.h"
#include "dotnet/nettrace/payload.h"

namespace hotprobe::dotnet::mono {

// Empty for another provider's event, or an unknown id.
std::string_view event_name(const nettrace::EventType& type);

// A structure, in which ids and addresses are hexadecimal text, and enumerations are words. None where
// event_name() is empty, or if the payload is too short.
std::optional<nettrace::Value> decode_event(const nettrace::Event& event, uint32_t pointer_size);

inline uint64_t read_pointer(ByteReader& reader, uint32_t pointer_size) {
  return pointer_size == 4 ? reader.read<uint32_t>() : reader.read<uint64_t>();
}

}  // namespace hotprobe::dotnet::mono
