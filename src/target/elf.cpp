#include "target/elf.h"

#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/file.h"

namespace hotprobe::target {
namespace {

// A sparse file costs its maker nothing, so the file's size alone is no bound.
constexpr uint64_t kMaxPartBytes = uint64_t{128} << 20;
constexpr size_t kMaxNameBytes = 2048;

template <typename T>
std::vector<T> read_table(std::string_view bytes) {
  std::vector<T> table(bytes.size() / sizeof(T));
  ByteReader reader(bytes);
  for (T& entry : table) entry = reader.read<T>();
  return table;
}

std::string_view string_at(std::string_view table, uint64_t offset) {
  if (offset >= table.size()) return {};
  const std::string_view text = table.substr(offset, kMaxNameBytes);
  return text.substr(0, text.find('\0'));
}

}  // namespace

std::string_view SymbolTable::name_of(const ElfSymbol& symbol) const {
  return string_at(names, symbol.name);
}

Result<ElfFile> ElfFile::from_file(Fd file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot read an ELF file");
  return parse([shared = std::make_shared<Fd>(std::move(file))](
                   uint64_t offset, size_t size) { return read_range(shared->get(), offset, size); },
               status.st_size);
}

Result<ElfFile> ElfFile::from_bytes(std::string bytes) {
  const size_t total = bytes.size();
  return parse(
      [bytes = std::move(bytes)](uint64_t offset, size_t size) { return bytes.substr(offset, size); }, total);
}

Result<ElfFile> ElfFile::parse(Reader reader, uint64_t size) {
  ElfFile elf;
  elf.reader_ = std::move(reader);
  elf.size_ = size;
  const auto header = ByteReader(elf.read(0, sizeof(Elf64_Ehdr))).read<Elf64_Ehdr>();
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return fail("not an ELF file");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return fail("not a 64-bit little-endian ELF file");
  }
  elf.segments_ = read_table<Elf64_Phdr>(elf.read(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
  std::erase_if(elf.segments_, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
  elf.sections_ = read_table<Elf64_Shdr>(elf.read(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
  if (header.e_shstrndx < elf.sections_.size()) {
    const Elf64_Shdr& names = elf.sections_[header.e_shstrndx];
    elf.section_names_ = elf.read(names.sh_offset, std::min<uint64_t>(names.sh_size, 1 << 20));
  }
  return elf;
}

// Empty unless all of it is there.
std::string ElfFile::read(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset || size > kMaxPartBytes) return {};
  return reader_(offset, size).value_or("");
}

std::optional<uint64_t> ElfFile::address_of_offset(uint64_t offset) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (offset >= segment.p_offset && offset - segment.p_offset < segment.p_filesz) {
      return segment.p_vaddr + (offset - segment.p_offset);
    }
  }
  return std::nullopt;
}

std::string ElfFile::read_at_address(uint64_t address, uint64_t size) const {
  for (const Elf64_Phdr& segment : segments_) {
    const uint64_t into = address - segment.p_vaddr;
    if (address >= segment.p_vaddr && into < segment.p_filesz) {
      return read(segment.p_offset + into, std::min(size, segment.p_filesz - into));
    }
  }
  return {};
}

const Elf64_Shdr* ElfFile::find_section(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const Elf64_Shdr& section) {
    return string_at(section_names_, section.sh_name) == name;
  });
  return found == sections_.end() ? nullptr : &*found;
}

std::optional<ElfBytes> ElfFile::section(std::string_view name) const {
  const Elf64_Shdr* found = find_section(name);
  if (found == nullptr || found->sh_type == SHT_NOBITS) return std::nullopt;
  return ElfBytes{found->sh_addr, read(found->sh_offset, found->sh_size)};
}

std::optional<std::pair<uint64_t, uint64_t>> ElfFile::section_extent(std::string_view name) const {
  const Elf64_Shdr* found = find_section(name);
  if (found == nullptr) return std::nullopt;
  return std::pair(found->sh_addr, found->sh_size);
}

SymbolTable ElfFile::symbols(uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, &Elf64_Shdr::sh_type);
  if (found == sections_.end() || found->sh_link >= sections_.size()) return {};
  const Elf64_Shdr& names = sections_[found->sh_link];
  SymbolTable table{.names = read(names.sh_offset, names.sh_size)};
  const std::string entries = read(found->sh_offset, found->sh_size);
  for (ByteReader reader(entries); reader.remaining() >= sizeof(Elf64_Sym);) {
    const auto entry = reader.read<Elf64_Sym>();
    if (entry.st_shndx == SHN_UNDEF || entry.st_name == 0) continue;
    table.symbols.push_back(
        {entry.st_value, entry.st_size, entry.st_name, static_cast<uint8_t>(ELF64_ST_TYPE(entry.st_info))});
  }
  return table;
}

std::string ElfFile::build_id() const {
  const Elf64_Shdr* found = find_section(".note.gnu.build-id");
  if (found == nullptr || found->sh_size > 256) return {};
  const std::string note = read(found->sh_offset, found->sh_size);
  ByteReader reader(note);
  const auto header = reader.read<Elf64_Nhdr>();
  reader.skip((uint64_t{header.n_namesz} + 3) / 4 * 4);
  std::string hex;
  for (const char byte : reader.bytes(header.n_descsz))
    hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

}  // namespace hotprobe::target
