#include "unwind/eh_frame.h"

#include <algorithm>

#include "base/bytes.h"

namespace hotprobe::unwind {
namespace {

// DW_EH_PE_*: the low four bits give the size of a pointer, the next three what it is relative to.
constexpr uint8_t kPointerFormat = 0x0F;
constexpr uint8_t kPointerBase = 0x70;
constexpr uint8_t kRelativeToItself = 0x10;
constexpr size_t kMaxAugmentation = 8;

uint64_t read_pointer(ByteReader& reader, uint8_t encoding, uint64_t section_address) {
  const uint64_t base =
      (encoding & kPointerBase) == kRelativeToItself ? section_address + reader.offset() : 0;
  switch (encoding & kPointerFormat) {
    case 0x0:
    case 0x4:
    case 0xC:
      return base + reader.read<uint64_t>();
    case 0x1:
      return base + reader.uleb128();
    case 0x2:
      return base + reader.read<uint16_t>();
    case 0x3:
      return base + reader.read<uint32_t>();
    case 0x9:
      return base + reader.sleb128();
    case 0xA:
      return base + reader.read<int16_t>();
    case 0xB:
      return base + reader.read<int32_t>();
    default:
      reader.invalidate();
      return 0;
  }
}

// A reader that stands after the entry's length and ends with the entry, but keeps the section's offsets.
ByteReader open_entry(std::string_view section, uint64_t offset) {
  ByteReader header(section);
  header.seek(offset);
  const auto length = header.read<uint32_t>();
  if (length == 0 || length > header.remaining()) header.invalidate();
  if (!header.ok()) return header;
  ByteReader entry(section.substr(0, header.offset() + length));
  entry.seek(header.offset());
  return entry;
}

struct Cie {
  FrameProgram program;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
};

std::optional<Cie> read_cie(std::string_view section, uint64_t offset) {
  ByteReader reader = open_entry(section, offset);
  if (reader.read<uint32_t>() != 0) return std::nullopt;
  const auto version = reader.read<uint8_t>();
  std::string augmentation;
  while (const char letter = augmentation.size() < kMaxAugmentation ? reader.read<char>() : '\0') {
    augmentation += letter;
  }
  Cie cie;
  cie.program.code_alignment = reader.uleb128();
  cie.program.data_alignment = reader.sleb128();
  const uint64_t return_register = version == 1 ? reader.read<uint8_t>() : reader.uleb128();
  cie.has_augmentation_data = augmentation.starts_with('z');
  if (cie.has_augmentation_data) {
    ByteReader data(reader.bytes(reader.uleb128()));
    for (const char letter : augmentation) {
      if (letter == 'R') cie.pointer_encoding = data.read<uint8_t>();
      if (letter == 'L') data.skip(1);
      if (letter == 'P') read_pointer(data, data.read<uint8_t>(), 0);
      if (letter == 'S') cie.program.signal_frame = true;
    }
  }
  cie.program.common_instructions = reader.rest();
  if (!reader.ok() || return_register != arch::kReturnAddressRegister) return std::nullopt;
  return cie;
}

struct Fde {
  FrameProgram program;
  uint64_t size = 0;
};

std::optional<Fde> read_fde(std::string_view section, uint64_t section_address, uint64_t offset) {
  ByteReader reader = open_entry(section, offset);
  const uint64_t field_offset = reader.offset();
  const auto distance_to_cie = reader.read<uint32_t>();
  if (distance_to_cie == 0 || distance_to_cie > field_offset) return std::nullopt;
  const auto cie = read_cie(section, field_offset - distance_to_cie);
  if (!cie) return std::nullopt;
  Fde fde{cie->program};
  fde.program.start = read_pointer(reader, cie->pointer_encoding, section_address);
  fde.size = read_pointer(reader, cie->pointer_encoding & kPointerFormat, 0);
  if (cie->has_augmentation_data) reader.skip(reader.uleb128());
  fde.program.instructions = reader.rest();
  if (!reader.ok() || fde.size == 0 || fde.size > UINT32_MAX) return std::nullopt;
  return fde;
}

}  // namespace

EhFrame::EhFrame(std::string bytes, uint64_t section_address)
    : bytes_(std::move(bytes)), section_address_(section_address) {
  for (uint64_t offset = 0; offset < UINT32_MAX;) {
    const ByteReader entry = open_entry(bytes_, offset);
    if (!entry.ok()) break;
    if (const auto fde = read_fde(bytes_, section_address_, offset)) {
      functions_.push_back(
          {fde->program.start, static_cast<uint32_t>(fde->size), static_cast<uint32_t>(offset)});
    }
    offset = entry.offset() + entry.remaining();
  }
  std::ranges::sort(functions_, {}, &Function::start);
  functions_.shrink_to_fit();
}

const EhFrame::Function* EhFrame::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  if (after == functions_.begin() || address - after[-1].start >= after[-1].size) return nullptr;
  return &after[-1];
}

std::optional<uint64_t> EhFrame::function_start(uint64_t address) const {
  const Function* function = find(address);
  return function != nullptr ? std::optional(function->start) : std::nullopt;
}

std::optional<FrameRule> EhFrame::rule_at(uint64_t address) const {
  const Function* function = find(address);
  const auto fde =
      function != nullptr ? read_fde(bytes_, section_address_, function->entry_offset) : std::nullopt;
  return fde ? run_frame_program(fde->program, address) : std::nullopt;
}

}  // namespace hotprobe::unwind
