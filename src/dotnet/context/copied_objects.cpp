#include "dotnet/context/copied_objects.h"

#include "base/bytes.h"

namespace hotprobe::dotnet::context {

CopiedObjects::CopiedObjects(std::string_view bytes) {
  for (ByteReader reader(bytes); !reader.at_end();) {
    const auto piece = reader.read<wire::CopiedPiece>();
    const std::string_view content = reader.bytes(piece.size);
    if (!reader.ok()) break;
    reader.skip((8 - piece.size % 8) % 8);
    ByteReader items(content);
    if (piece.address == wire::CopiedPiece::kThreadObject) {
      thread_object_ = items.read<uint64_t>();
    } else if (piece.address == wire::CopiedPiece::kRootSlots) {
      while (items.remaining() >= sizeof(wire::RootSlot)) root_slots_.push_back(items.read<wire::RootSlot>());
    } else {
      pieces_[piece.address] = content;
    }
  }
}

// A piece can run on past its object, but the next object that was copied has a piece of its own.
size_t CopiedObjects::read(uint64_t address, std::span<char> out) const {
  const auto after = pieces_.upper_bound(address);
  if (after == pieces_.begin()) return 0;
  const auto& [start, bytes] = *std::prev(after);
  return address - start < bytes.size() ? bytes.copy(out.data(), out.size(), address - start) : 0;
}

size_t OutsideCopier::Reader::operator()(std::span<const wire::ReadRequest> requests, char* out) const {
  size_t count = 0;
  for (const auto& [address, size] : requests) {
    const size_t got = memory->read(address, {out + count, size});
    count += got;
    if (got < size) break;
  }
  return count;
}

std::string OutsideCopier::copy(const wire::CopyPlan& plan, const objects::Memory& memory,
                                const wire::CopyStart& start) {
  const std::span<const char> bytes = copier_.copy(plan, inherited_, {&memory}, start);
  return {bytes.begin(), bytes.end()};
}

}  // namespace hotprobe::dotnet::context
