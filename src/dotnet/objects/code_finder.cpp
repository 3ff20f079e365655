#include "dotnet/objects/code_finder.h"

#include <ranges>

#include <algorithm>

#include "base/bytes.h"
#include "base/pacing.h"
#include "base/text.h"
#include "dotnet/objects/debug_info.h"
#include "dotnet/pdb/definitions.h"
#include "host_arch/abi.h"

namespace hotprobe::dotnet::objects {
namespace {

using arch::RuntimeFunction;

constexpr uint64_t kMaxMethodBytes = 512 << 10;
constexpr uint32_t kMaxFunclets = 1024;
constexpr uint64_t kMaxBuckets = 1 << 17;
constexpr size_t kMaxDebugInfoBytes = 64 << 10;
constexpr int64_t kRereadNs = 100 * kMillisecond;

// These have been the same since .NET 6.
struct MethodDesc {
  uint16_t low_row_bits;
  uint8_t index_in_chunk;
  uint8_t entry_flags;
  uint16_t slot;
  uint16_t flags;
};
struct MethodChunk {
  uint64_t type;
  uint64_t next;
  uint8_t size;
  uint8_t count;
  uint16_t high_row_bits;
};
struct CodeHeader {
  uint64_t debug_info;
  uint64_t handlers;
  uint64_t gc_info;
  uint64_t method;
  uint32_t function_count;
};
constexpr uint64_t kFunctionsInHeader = 36;
constexpr uint16_t kDynamicMethod = 7;
// Unless new code is expected.
constexpr int64_t kPausePerReading = 20;

uint64_t end_of(const RuntimeFunction& function, uint64_t base, const Memory& memory) {
  return base + function.end([&](uint32_t at) { return memory.value<uint32_t>(base + at); });
}

}  // namespace

const target::Mapping* CodeFinder::mapping_at(uint64_t address) {
  const auto find = [&]() -> const target::Mapping* {
    const auto after = std::ranges::upper_bound(maps_, address, {}, &target::Mapping::end);
    return after != maps_.end() && after->start <= address && (after->executable || after->inode != 0)
               ? &*after
               : nullptr;
  };
  if (find() == nullptr && next_maps_.passed()) {
    const Pacing pacing(kPausePerReading);
    maps_ = process_.maps().value_or(std::vector<target::Mapping>());
    // Reading them holds up the target's mmap calls.
    next_maps_ = Deadline::after(pacing.pause_ns(kRereadNs));
    std::erase_if(maps_,
                  [](const auto& mapping) { return !mapping.executable && !mapping.path.ends_with(".dll"); });
  }
  return find();
}

void CodeFinder::expect_code_at(uint64_t address) {
  if (mapping_at(address) == nullptr) next_maps_ = next_listing_ = Deadline::after(0);
}

std::shared_ptr<const ManagedModule> CodeFinder::file_of(const Module& module) {
  const target::Mapping* mapping = module.metadata ? mapping_at(module.metadata_address) : nullptr;
  return std::make_shared<ManagedModule>(mapping != nullptr && mapping->path.ends_with(".dll") ? mapping->path
                                                                                               : module.name);
}

std::optional<Code> CodeFinder::method_at(uint64_t address) {
  const Memory& memory = clr_.memory();
  const auto method = memory.value<MethodDesc>(address);
  const auto chunk = memory.value<MethodChunk>(address - sizeof(MethodChunk) - 8UL * method.index_in_chunk);
  const TypeRef type = may_be_pointer(address) ? clr_.types().type_at(chunk.type) : nullptr;
  if (!type || method.index_in_chunk > chunk.size) return std::nullopt;

  Code code{.method_id = address};
  const bool is_dynamic = (method.flags & kDynamicMethod) == kDynamicMethod;
  if (is_dynamic || type->is_collectible) code.unload_ns = unix_ns() + kSecond;
  if (is_dynamic || type->name.empty()) {
    code.kind = CodeKind::dynamic;
    if (is_dynamic)
      code.method_name = memory.c_string(memory.value(address + clr_.layout().dynamic_method_name), 256);
    if (!is_dynamic && type->module) code.method_name = type->module->name;
    return code;
  }
  const pdb::Metadata& metadata = *type->module->metadata;
  const uint32_t bits = clr_.layout().method_row_bits;
  const uint32_t row =
      (uint32_t{chunk.high_row_bits} << bits | method.low_row_bits % (1U << bits)) & 0xFFFFFF;
  const pdb::Rows rows = pdb::members_of(metadata, type->row, pdb::Table::method);
  if (row < rows.first || row >= rows.end) return std::nullopt;
  code.token = uint32_t{std::to_underlying(pdb::Table::method)} << 24 | row;
  code.type_name = type->name + pdb::generic_parameters(metadata, pdb::Table::type, type->row);
  code.method_name =
      pdb::method_name(metadata, row) + pdb::generic_parameters(metadata, pdb::Table::method, row);
  code.assembly = type->module->name;
  code.module = file_of(*type->module);
  return code;
}

std::optional<Code> CodeFinder::code_at(uint64_t address) {
  const target::Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return std::nullopt;
  // A code heap is mapped in pieces as it grows.
  while (mapping != maps_.data() && mapping[-1].end == mapping->start && mapping[-1].path == mapping->path)
    --mapping;
  const uint64_t lowest = mapping->start;
  if (!mapping->path.starts_with("/memfd:")) {
    const bool is_file = mapping->inode != 0;
    if (auto code = precompiled_code_at(address); code || is_file) return code;
  }
  return compiled_code_at(address, std::max(lowest, address - std::min(address, kMaxMethodBytes)));
}

// The JIT puts the address of a header before each method. The header leads to the method and has its extent,
// so the runtime's own index, which differs between versions, is not needed.
std::optional<Code> CodeFinder::compiled_code_at(uint64_t address, uint64_t lowest) {
  constexpr uint64_t kStepBytes = 2048;
  for (uint64_t end = address & ~uint64_t{3}; end >= lowest + 8;) {
    const uint64_t start = std::max(lowest, end - std::min(end, kStepBytes));
    const std::string block = clr_.memory().bytes(start, end - start);
    if (block.size() != end - start) break;
    for (; end >= start + 8; end -= 4) {
      const auto header = ByteReader(std::string_view(block).substr(end - 8 - start)).read<uint64_t>();
      if (header >> 32 == 0 || !may_be_pointer(header & ~uint64_t{4})) continue;
      if (auto code = compiled_code_from(end, header))
        return address - end < code->size ? code : std::nullopt;
    }
  }
  return std::nullopt;
}

std::optional<Code> CodeFinder::compiled_code_from(uint64_t start, uint64_t header_address) {
  const Memory& memory = clr_.memory();
  const auto header = memory.value<CodeHeader>(header_address);
  if (header.function_count == 0 || header.function_count > kMaxFunclets) return std::nullopt;
  const uint64_t functions = header_address + kFunctionsInHeader;
  // They count from the start of a heap.
  const auto first = memory.value<RuntimeFunction>(functions);
  const auto last = memory.value<RuntimeFunction>(functions + (header.function_count - 1) * sizeof first);
  const uint64_t base = start - first.start;
  const uint64_t end = base % arch::kSmallestPageBytes == 0 ? end_of(last, base, memory) : 0;
  if (end <= start) return std::nullopt;
  auto code = method_at(header.method);
  if (!code) return std::nullopt;
  code->start = start;
  code->size = end - start;
  if (code->kind == CodeKind::method) {
    const size_t most = std::min<size_t>(1024 + 2UL * code->size, kMaxDebugInfoBytes);
    code->il_map = decode_il_map(memory.bytes(header.debug_info, most), clr_.layout().major, code->size);
  }
  return code;
}

void CodeFinder::list_images() {
  constexpr uint32_t kFunctionsSection = 102;
  constexpr uint32_t kMaxSections = 64;
  const Memory& memory = clr_.memory();
  const Layout& layout = clr_.layout();
  for (const Clr::ListedModule& module : clr_.modules()) {
    // Several assemblies can be compiled into one image.
    const uint64_t info =
        memory.value(memory.value(module.address + layout.module_precompiled) + layout.precompiled_composite);
    const uint64_t header = memory.value(info + layout.precompiled_header);
    if (memory.c_string(header, 4) != "RTR") continue;
    for (uint32_t index = 0; index < std::min(memory.value<uint32_t>(header + 12), kMaxSections); ++index) {
      const auto [kind, offset, size] = memory.value<std::array<uint32_t, 3>>(header + 16 + 12UL * index);
      if (kind != kFunctionsSection || size < sizeof(RuntimeFunction)) continue;
      const uint64_t functions = memory.value(info + layout.precompiled_functions);
      PrecompiledImage image{functions - offset, functions, size / uint32_t{sizeof(RuntimeFunction)},
                             info + layout.precompiled_methods};
      const auto last =
          memory.value<RuntimeFunction>(functions + (image.function_count - 1) * sizeof(RuntimeFunction));
      const uint64_t end = end_of(last, image.base, memory);
      images_.try_emplace(end, std::move(image));
      break;
    }
  }
}

CodeFinder::PrecompiledImage* CodeFinder::image_at(uint64_t address) {
  const auto find = [&] {
    const auto after = images_.upper_bound(address);
    return after != images_.end() && after->second.base <= address ? &after->second : nullptr;
  };
  if (find() == nullptr && next_listing_.passed()) {
    const Pacing pacing(kPausePerReading);
    list_images();
    next_listing_ = Deadline::after(pacing.pause_ns(kRereadNs));
  }
  return find();
}

// A hash table, to which the runtime adds each method before its first call. Its first bucket has its size.
void CodeFinder::read_methods(PrecompiledImage& image) {
  struct Bucket {
    std::array<uint64_t, 4> keys;
    std::array<uint64_t, 4> values;  // halved, since the top bit is a flag
  };
  const uint64_t buckets = clr_.memory().value(image.method_table + 16);
  const std::string bytes = clr_.memory().bytes(
      buckets + sizeof(Bucket), std::min(clr_.memory().value(buckets), kMaxBuckets) * sizeof(Bucket));
  for (ByteReader reader(bytes); !reader.at_end();) {
    const auto bucket = reader.read<Bucket>();
    for (size_t slot = 0; slot < bucket.keys.size(); ++slot) {
      if (bucket.keys[slot] - image.base <= UINT32_MAX && image.methods.size() < image.function_count)
        image.methods[bucket.keys[slot]] = bucket.values[slot] << 1;
    }
  }
}

std::optional<Code> CodeFinder::precompiled_code_at(uint64_t address) {
  PrecompiledImage* image = image_at(address);
  if (image == nullptr) return std::nullopt;
  const auto function = [&](uint32_t index) {
    return clr_.memory().value<RuntimeFunction>(image->functions + index * sizeof(RuntimeFunction));
  };
  const auto end = [&](uint32_t index) { return end_of(function(index), image->base, clr_.memory()); };
  const auto all = std::views::iota(0U, image->function_count);
  const uint32_t index =
      std::ranges::partition_point(all, [&](uint32_t each) { return end(each) <= address; }) - all.begin();
  const RuntimeFunction found = function(index);
  if (index == image->function_count || image->base + found.start > address) return std::nullopt;

  // The handlers of a method follow it without a gap, as functions of their own.
  if (!image->methods.contains(image->base + found.start)) read_methods(*image);
  for (uint32_t first = index; index - first < kMaxFunclets; --first) {
    const uint64_t start = image->base + function(first).start;
    if (const auto method = image->methods.find(start); method != image->methods.end()) {
      auto code = method_at(method->second);
      if (!code) break;
      code->start = image->base + found.start;
      code->size = end(index) - code->start;
      return code;
    }
    if (first == 0 || end(first - 1) != start) break;
  }
  return std::nullopt;
}

}  // namespace hotprobe::dotnet::objects
