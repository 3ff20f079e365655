#include "dotnet/mono/decode.h"

#include <array>

#include "base/text.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::mono {
namespace {

using nettrace::Value;

// Fields are NAME:TYPE. A `list` is a 32-bit count of items that consist of all the fields after it, and a
// `list1` is one that the event has from version 1 on.
struct Layout {
  std::string_view name;
  std::string_view fields;
};

constexpr std::string_view kContext = "Object:pointer AppDomain:id Context:id";
constexpr std::string_view kDomain = "AppDomain:id";
constexpr std::string_view kJitFields = "Method:id Module:id Token:u32";
constexpr std::string_view kClass = "Class:id Module:id";
constexpr std::string_view kVTable = "VTable:id Class:id AppDomain:id";
constexpr std::string_view kModule = "Module:id";
constexpr std::string_view kNamedModule = "Module:id Name:text Signature:text";
constexpr std::string_view kAssembly = "Assembly:id Module:id";
constexpr std::string_view kNamedAssembly = "Assembly:id Module:id Name:text";
constexpr std::string_view kMethod = "Method:id";
constexpr std::string_view kObject = "Object:pointer";
constexpr std::string_view kThread = "Thread:id";

// By id.
constexpr auto kLayouts = std::to_array<Layout>({
    {},
    {"ContextLoaded", kContext},
    {"ContextUnloaded", kContext},
    {"AppDomainLoading", kDomain},
    {"AppDomainLoaded", kDomain},
    {"AppDomainUnloading", kDomain},
    {"AppDomainUnloaded", kDomain},
    {"AppDomainName", "AppDomain:id Name:text"},
    {"JitBegin", kJitFields},
    {"JitFailed", kJitFields},
    {"JitDone", "Method:id Module:id Token:u32 TypeArguments:list1 ElementType:u8 Class:id"},
    {"JitChunkCreated", "Chunk:pointer Size:u64"},
    {"JitChunkDestroyed", "Chunk:pointer"},
    {"JitCodeBuffer", "Buffer:pointer Size:u64 Kind:u8"},
    {"ClassLoading", kClass},
    {"ClassFailed", kClass},
    {"ClassLoaded", "Class:id Module:id Name:text TypeArguments:list1 ElementType:u8 Class:id"},
    {"VTableLoading", kVTable},
    {"VTableFailed", kVTable},
    {"VTableLoaded", kVTable},
    {"ModuleLoading", kModule},
    {"ModuleFailed", kModule},
    {"ModuleLoaded", kNamedModule},
    {"ModuleUnloading", kModule},
    {"ModuleUnloaded", kNamedModule},
    {"AssemblyLoading", kAssembly},
    {"AssemblyLoaded", kNamedAssembly},
    {"AssemblyUnloading", kAssembly},
    {"AssemblyUnloaded", kNamedAssembly},
    {"MethodEnter", kMethod},
    {"MethodLeave", kMethod},
    {"MethodTailCall", kMethod},
    {"MethodExceptionLeave", kMethod},
    {"MethodFree", kMethod},
    {"MethodBeginInvoke", kMethod},
    {"MethodEndInvoke", kMethod},
    {"ExceptionThrow", "Type:id Object:pointer"},
    {"ExceptionClause", "Kind:clause Index:u32 Method:id Type:id Object:pointer"},
    {"GCEvent", "Phase:phase Generation:u32"},
    {"GCAllocation", "VTable:id Object:pointer Size:u64"},
    {"GCMoves", "Moves:list From:pointer To:pointer"},
    {"GCResize", "Size:u64"},
    {"GCHandleCreated", "Handle:id Kind:handle Object:pointer"},
    {"GCHandleDeleted", "Handle:id Kind:handle"},
    {"GCFinalizing", ""},
    {"GCFinalized", ""},
    {"GCFinalizingObject", kObject},
    {"GCFinalizedObject", kObject},
    {"GCRootRegister", "Start:pointer Size:u64 Source:root Key:id Name:text"},
    {"GCRootUnregister", "Start:pointer"},
    {"GCRoots", "Roots:list Object:pointer Slot:pointer"},
    {"GCHeapDumpStart", "Argument:text"},
    {"GCHeapDumpStop", ""},
    {"GCHeapDumpObjectReference",
     "Object:pointer VTable:id Size:u64 Generation:u8 References:list Offset:u32 Target:pointer"},
    {"MonitorContention", kObject},
    {"MonitorFailed", kObject},
    {"MonitorAcquired", kObject},
    {"ThreadStarted", kThread},
    {"ThreadStopping", kThread},
    {"ThreadStopped", kThread},
    {"ThreadExited", kThread},
    {"ThreadName", "Thread:id Name:text"},
    {"JitDoneVerbose", "Method:id Type:text Name:text Signature:text"},
    {"GCHeapDumpVTableClassReference", "VTable:id Class:id Module:id Name:text"},
});
static_assert(kLayouts.size() == static_cast<size_t>(EventId::vtable_name) + 1);

// The words for 0, 1, 2 and so on.
std::string_view words_of(std::string_view enumeration) {
  if (enumeration == "clause") return "catch,filter,finally,,fault";
  if (enumeration == "handle") return "weak,weak until finalized,normal,pinned";
  if (enumeration == "phase")
    return "start,,,,,end,before stop,stopped,before restart,restarted,locked,unlocked";
  return "external,stack,finalizer queue,static,thread static,context static,GC handle,JIT,threading,domain,"
         "reflection,marshal,thread pool,debugger,handle,ephemeron,toggle reference";
}

decltype(Value::scalar) read_scalar(ByteReader& reader, std::string_view type, uint32_t pointer_size) {
  if (type == "id") return fmt::format("{:#x}", reader.read<uint64_t>());
  if (type == "pointer") return fmt::format("{:#x}", read_pointer(reader, pointer_size));
  if (type == "text") return nettrace::read_text(reader);
  if (type == "u64") return reader.read<uint64_t>();
  if (type == "u32") return uint64_t{reader.read<uint32_t>()};
  const uint64_t number = reader.read<uint8_t>();
  if (type == "u8") return number;
  const std::vector<std::string_view> words = split(words_of(type), ',');
  if (number >= words.size() || words[number].empty()) return number;
  return std::string(words[number]);
}

Value read_structure(ByteReader& reader, std::string_view fields, uint32_t version, uint32_t pointer_size) {
  Value structure{.shape = Value::Shape::structure};
  while (!fields.empty()) {
    std::string_view type = take_until(fields, ' ');
    Value member{.name = std::string(take_until(type, ':'))};
    if (type == "list1" && version == 0) break;
    if (type.starts_with("list")) {
      member.shape = Value::Shape::array;
      for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count)
        member.members.push_back(read_structure(reader, fields, version, pointer_size));
      fields = {};
    } else {
      member.scalar = read_scalar(reader, type, pointer_size);
    }
    structure.members.push_back(std::move(member));
  }
  return structure;
}

}  // namespace

std::string_view event_name(const nettrace::EventType& type) {
  return type.provider == kProfilerProvider && type.id < kLayouts.size() ? kLayouts[type.id].name : "";
}

std::optional<Value> decode_event(const nettrace::Event& event, uint32_t pointer_size) {
  if (event_name(*event.type).empty()) return std::nullopt;
  ByteReader reader(event.payload);
  Value value = read_structure(reader, kLayouts[event.type->id].fields, event.type->version, pointer_size);
  if (!reader.ok()) return std::nullopt;
  return value;
}

}  // namespace hotprobe::dotnet::mono
