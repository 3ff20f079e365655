#include "dotnet/objects/image.h"

#include <elf.h>

#include <algorithm>

#include "base/text.h"
#include "target/elf.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr size_t kMaxDescriptorBytes = 1 << 20;
constexpr size_t kMaxDataBytes = 8 << 20;

struct DescriptorHeader {
  uint64_t magic;
  uint32_t flags;
  uint32_t json_bytes;
  uint64_t json;
  uint64_t address_count;
  uint64_t addresses;
};

// A single-file host does not export it. From .NET 11, each kind of collector has one too.
void add_descriptor(const Memory& memory, Clr::Image& image, Figures& figures) {
  constexpr std::string_view kMagic("DNCCDAC\0", 8);
  for (const AddressRange& section : image.data) {
    const std::string bytes =
        memory.bytes(section.start, std::min(section.end - section.start, kMaxDataBytes));
    for (size_t at = 0, tried = 0; (at = bytes.find(kMagic, at)) != npos && tried < 8; ++at, ++tried) {
      const auto header = memory.value<DescriptorHeader>(section.start + at);
      const Descriptor descriptor = Descriptor::parse(
          memory.c_string(header.json, std::min<size_t>(header.json_bytes, kMaxDescriptorBytes)));
      if (!descriptor.offsets.contains("Thread.Id")) continue;
      for (const auto& [name, offset] : descriptor.offsets) figures[name] = offset;
      for (const auto& [name, index] : descriptor.variables)
        image.variables[name] = memory.value(header.addresses + 8UL * index);
      return;
    }
  }
}

// The table that the runtime keeps for debuggers has no names, so its slots are among the figures.
void add_dac_variables(const Memory& memory, uint64_t base, uint64_t table, Clr::Image& image,
                       const Figures& figures) {
  const bool has_offsets = figures.contains("Dac.EntryBytes") && figures.at("Dac.EntryBytes") == 4;
  const auto address_in = [&](uint64_t slot) {
    return has_offsets ? base + memory.value<uint32_t>(table + 4 * slot) : memory.value(table + 8 * slot);
  };
  for (const auto& [name, figure] : figures) {
    if (name.starts_with("Dac.")) image.variables.emplace(name.substr(4), address_in(figure));
    if (name.starts_with("Helper."))
      image.variables.emplace(name, address_in(figure >> 16) + (figure & 0xFFFF));
  }
}

}  // namespace

Result<Clr::Image> find_image(const target::Process& process, const Memory& memory, Figures& figures) {
  HP_TRY(const std::vector<target::Mapping> maps, process.maps());
  auto first =
      std::ranges::find(maps, "libcoreclr.so", [](const auto& mapping) { return base_name(mapping.path); });
  if (first == maps.end()) {
    HP_TRY(const std::string program, process.read_link("exe"));
    first = std::ranges::find(maps, program.substr(0, program.rfind(" (deleted)")), &target::Mapping::path);
    // The assemblies of a bundle are mapped from the same file.
    while (first != maps.end() && (first->offset != 0 || first->inode == 0))
      first = std::find_if(first + 1, maps.end(), [&](const auto& next) { return next.path == first->path; });
  }
  if (first == maps.end()) return fail("its library is not mapped");
  HP_TRY(Fd file, process.open_mapped_file(*first));
  HP_TRY(const target::ElfFile elf, target::ElfFile::from_file(std::move(file)));
  const uint64_t base = first->start - elf.address_of_offset(first->offset).value_or(0);
  const auto section = [&](std::string_view name) {
    const auto [start, size] = elf.section_extent(name).value_or(std::pair<uint64_t, uint64_t>());
    return AddressRange{base + start, base + start + size};
  };

  Clr::Image image{
      section(".text"), {section(".data.rel.ro"), section(".data")}, std::string(base_name(first->path))};
  add_descriptor(memory, image, figures);
  const target::SymbolTable exported = elf.symbols(SHT_DYNSYM);
  for (const target::ElfSymbol& symbol : exported.symbols) {
    if (exported.name_of(symbol) == "g_dacTable")
      add_dac_variables(memory, base, base + symbol.address, image, figures);
  }
  return image;
}

}  // namespace hotprobe::dotnet::objects
