#include "dotnet/objects/clr.h"

#include <fcntl.h>

#include <algorithm>

#include "arch/instructions.h"
#include "base/text.h"
#include "dotnet/objects/image.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr size_t kMaxModules = 20'000;
constexpr size_t kMaxThreads = 100'000;
constexpr size_t kThreadsToCheck = 8;

}  // namespace

Result<std::unique_ptr<Clr>> Clr::open(const target::Process& process, const runtime::Runtime& runtime,
                                       Fd memory) {
  Figures figures = table_for(runtime.major);
  if (runtime.deployment == runtime::Deployment::native_aot)
    return fail("hotprobe cannot read the objects of NativeAOT");
  if (figures.empty())
    return fail("hotprobe reads the memory of .NET 6 to 11, and this is .NET {}", runtime.version);
  if (Fd own(openat(process.folder(), "mem", O_RDONLY | O_CLOEXEC)); own) memory = std::move(own);
  if (!memory) return process.explain_unreadable_memory(EACCES);
  auto reader = std::make_unique<ProcessMemory>(std::move(memory));
  const auto opened = [&]() -> Result<std::unique_ptr<Clr>> {
    HP_TRY(Image image, find_image(process, *reader, figures));
    HP_TRY(const Layout layout, Layout::from(runtime.major, figures));
    auto clr = std::make_unique<Clr>(std::move(reader), layout, std::move(image));
    HP_CHECK(clr->check());
    return clr;
  };
  auto clr = opened();
  if (!clr)
    return wrap(clr.error(),
                fmt::format("this build of .NET {} is laid out in an unknown way", runtime.version));
  return clr;
}

Clr::Clr(std::unique_ptr<Memory> memory, const Layout& layout, Image image)
    : memory_(std::move(memory)), layout_(layout), image_(std::move(image)), types_(*memory_, layout) {}

Result<> Clr::check() {
  const std::vector<ListedModule> listed = modules();
  const ModuleRef core = listed.empty() ? nullptr : types_.module_at(listed.front().address);
  if (!core || core->name != "System.Private.CoreLib" || !core->metadata)
    return fail("the core library is not its first module");

  TypeRef text;
  for (uint32_t row = 1;
       !text && row <= std::min<uint32_t>(core->metadata->rows(pdb::Table::type), kMaxModules); ++row) {
    if (core->metadata->text(core->metadata->row(pdb::Table::type, row)[1]) == "String")
      text = types_.defined_type(*core, row);
  }
  if (!text || !text->is("System.Object") ||
      types_.field(*text, "_stringLength").value_or(Field()).offset != 8)
    return fail("System.String is not where its module says");

  const std::vector<ManagedThread> all = threads();
  if (std::ranges::none_of(all, [](const ManagedThread& thread) { return thread.id == 1; }))
    return fail("its first thread is not listed");
  const AddressRange objects = heap();
  if (objects.start == 0 || objects.start >= objects.end) return fail("its heap has no bounds");
  // A collection can move one of them just now.
  size_t wrong = 0, right = 0;
  for (const ManagedThread& thread : std::span(all).first(std::min(all.size(), kThreadsToCheck))) {
    const uint64_t address = object_of(thread);
    const bool points_back = object_at(address).value<uint64_t>("_DONT_USE_InternalThread") == thread.address;
    if (address != 0) ++(points_back && objects.contains(address) ? right : wrong);
  }
  if (wrong > 1 && right == 0) return fail("its threads do not lead to their objects");
  return {};
}

uint64_t Clr::address_of(std::string_view variable) const {
  const auto found = image_.variables.find(variable);
  return found != image_.variables.end() ? found->second : 0;
}

uint64_t Clr::behind_stubs(uint64_t address) const {
  constexpr int kMaxStubs = 4;
  for (int stubs = 0; stubs < kMaxStubs; ++stubs) {
    const auto jump = arch::leading_jump(memory_->bytes(address, 16), address);
    if (!jump) break;
    address = jump->is_indirect ? memory_->value(jump->address) : jump->address;
  }
  return address;
}

// The list is a count and a chain of blocks, each with its own size.
std::vector<Clr::ListedModule> Clr::modules() const {
  constexpr size_t kMaxNameBytes = 256;
  const uint64_t list = value_of("AppDomain") + layout_.assembly_list;
  size_t left = std::min<size_t>(count_assemblies(), kMaxModules);
  std::vector<ListedModule> found;
  for (uint64_t block = list + 8; left > 0; block = memory_->value(block)) {
    const size_t size = std::min<size_t>(memory_->value<uint32_t>(block + 8), left);
    if (size == 0) break;
    for (size_t index = 0; index < size; ++index) {
      uint64_t assembly = memory_->value(block + 16 + 8 * index);
      if (layout_.listed_assembly) assembly = memory_->value(assembly + *layout_.listed_assembly);
      const uint64_t module = memory_->value(assembly + layout_.assembly_module);
      if (module != 0)
        found.push_back(
            {module, memory_->c_string(memory_->value(module + layout_.module_name), kMaxNameBytes)});
    }
    left -= size;
  }
  return found;
}

std::vector<ManagedThread> Clr::threads() const {
  std::vector<ManagedThread> found;
  uint64_t link = memory_->value(value_of("ThreadStore") + layout_.first_thread);
  while (may_be_pointer(link) && found.size() < kMaxThreads) {
    const uint64_t thread = link - layout_.thread_link_target;
    // A list that runs in a circle comes back to where it was after half as many steps.
    if (!found.empty() && found[found.size() / 2].address == thread) break;
    found.push_back({thread, memory_->value<uint32_t>(thread + layout_.thread_id),
                     memory_->value<uint32_t>(thread + layout_.thread_os_id)});
    link = memory_->value(thread + layout_.thread_next);
  }
  return found;
}

uint64_t Clr::object_of(const ManagedThread& thread) const {
  return memory_->value(memory_->value(thread.address + layout_.thread_object));
}

}  // namespace hotprobe::dotnet::objects
