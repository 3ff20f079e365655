#include "dotnet/events/catalog.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::dotnet::events {
namespace {

using nettrace::FieldType;

// Layouts are those of dotnet/runtime's ClrEtwAll.man. A field is its name and a code: its size in bytes, or
// x for a 64-bit id, p pointer, s string, g GUID, d double. "vN" starts what version N added.
struct Known {
  uint32_t id;
  std::string_view name;
  std::string_view fields;
};

constexpr std::string_view kInstance = "ClrInstanceID:2";
constexpr std::string_view kMethod =
    "MethodID:x ModuleID:x MethodStartAddress:x MethodSize:4 MethodToken:4 MethodFlags:4";
constexpr std::string_view kNamedMethod =
    "MethodID:x ModuleID:x MethodStartAddress:x MethodSize:4 MethodToken:4 MethodFlags:4 MethodNamespace:s "
    "MethodName:s MethodSignature:s v1 ClrInstanceID:2 v2 ReJITID:8";
constexpr std::string_view kModule =
    "ModuleID:x AssemblyID:x ModuleFlags:4 Reserved1:4 ModuleILPath:s ModuleNativePath:s v1 ClrInstanceID:2 "
    "v2 ManagedPdbSignature:g ManagedPdbAge:4 ManagedPdbBuildPath:s";
constexpr std::string_view kDomainModule =
    "ModuleID:x AssemblyID:x AppDomainID:x ModuleFlags:4 Reserved1:4 ModuleILPath:s ModuleNativePath:s";
constexpr std::string_view kAssembly =
    "AssemblyID:x AppDomainID:x BindingID:x AssemblyFlags:4 FullyQualifiedAssemblyName:s ClrInstanceID:2";
constexpr std::string_view kDomain =
    "AppDomainID:x AppDomainFlags:4 AppDomainName:s v1 AppDomainIndex:4 ClrInstanceID:2";
constexpr std::string_view kIlMap = "MethodID:x ReJITID:8 MethodExtent:1 CountOfMapEntries:2";
constexpr std::string_view kRuntime =
    "ClrInstanceID:2 Sku:2 BclMajorVersion:2 BclMinorVersion:2 BclBuildNumber:2 BclQfeNumber:2 "
    "VMMajorVersion:2 VMMinorVersion:2 VMBuildNumber:2 VMQfeNumber:2 StartupFlags:4 StartupMode:1 "
    "CommandLine:s ComObjectGuid:g RuntimeDllPath:s";
constexpr std::string_view kBulk = "Index:4 Count:4 ClrInstanceID:2";
constexpr std::string_view kWorkers = "ActiveWorkerThreadCount:4 RetiredWorkerThreadCount:4 ClrInstanceID:2";
constexpr std::string_view kHandler = "EntryEIP:x MethodID:x MethodName:s ClrInstanceID:2";
constexpr std::string_view kWork = "WorkID:p ClrInstanceID:2";

constexpr auto kRuntimeEvents = std::to_array<Known>({
    {1, "GC/Start", "Count:4 Depth:4 Reason:4 Type:4 ClrInstanceID:2 v2 ClientSequenceNumber:8"},
    {2, "GC/Stop", "Count:4 Depth:4 ClrInstanceID:2"},
    {3, "GC/RestartEEStop", kInstance},
    {4, "GC/HeapStats",
     "GenerationSize0:8 TotalPromotedSize0:8 GenerationSize1:8 TotalPromotedSize1:8 GenerationSize2:8 "
     "TotalPromotedSize2:8 GenerationSize3:8 TotalPromotedSize3:8 FinalizationPromotedSize:8 "
     "FinalizationPromotedCount:8 PinnedObjectCount:4 SinkBlockCount:4 GCHandleCount:4 ClrInstanceID:2 v2 "
     "GenerationSize4:8 TotalPromotedSize4:8"},
    {5, "GC/CreateSegment", "Address:x Size:8 Type:4 ClrInstanceID:2"},
    {6, "GC/FreeSegment", "Address:x ClrInstanceID:2"},
    {7, "GC/RestartEEStart", kInstance},
    {8, "GC/SuspendEEStop", kInstance},
    {9, "GC/SuspendEEStart", "Reason:4 Count:4 ClrInstanceID:2"},
    {10, "GC/AllocationTick",
     "AllocationAmount:4 AllocationKind:4 ClrInstanceID:2 v2 AllocationAmount64:8 TypeID:p TypeName:s "
     "HeapIndex:4 v3 Address:p v4 ObjectSize:8"},
    {11, "GC/CreateConcurrentThread", kInstance},
    {12, "GC/TerminateConcurrentThread", kInstance},
    {13, "GC/FinalizersStop", "Count:4 ClrInstanceID:2"},
    {14, "GC/FinalizersStart", kInstance},
    {15, "Type/BulkType", "Count:4 ClrInstanceID:2"},
    {16, "GC/BulkRootEdge", kBulk},
    {17, "GC/BulkRootConditionalWeakTableElementEdge", kBulk},
    {18, "GC/BulkNode", kBulk},
    {19, "GC/BulkEdge", kBulk},
    {21, "GC/BulkSurvivingObjectRanges", kBulk},
    {22, "GC/BulkMovedObjectRanges", kBulk},
    {23, "GC/GenerationRange",
     "Generation:1 RangeStart:p RangeUsedLength:8 RangeReservedLength:8 ClrInstanceID:2"},
    {29, "GC/FinalizeObject", "TypeID:p ObjectID:p ClrInstanceID:2"},
    {30, "GC/SetGCHandle", "HandleID:p ObjectID:p Kind:4 Generation:4 AppDomainID:x ClrInstanceID:2"},
    {31, "GC/DestoryGCHandle", "HandleID:p ClrInstanceID:2"},
    {33, "GC/PinObjectAtGCTime", "HandleID:p ObjectID:p ObjectSize:8 TypeName:s ClrInstanceID:2"},
    {35, "GC/Triggered", "Reason:4 ClrInstanceID:2"},
    {38, "GC/BulkRootStaticVar", "Count:4 AppDomainID:x ClrInstanceID:2"},
    {39, "GC/DynamicEvent", "Name:s DataSize:4"},
    {50, "ThreadPoolWorkerThread/Start", kWorkers},
    {51, "ThreadPoolWorkerThread/Stop", kWorkers},
    {54, "ThreadPoolWorkerThreadAdjustment/Sample", "Throughput:d ClrInstanceID:2"},
    {55, "ThreadPoolWorkerThreadAdjustment/Adjustment",
     "AverageThroughput:d NewWorkerThreadCount:4 Reason:4 ClrInstanceID:2"},
    {56, "ThreadPoolWorkerThreadAdjustment/Stats", "Duration:d Throughput:d"},
    {57, "ThreadPoolWorkerThread/Wait", kWorkers},
    {61, "ThreadPool/Enqueue", kWork},
    {62, "ThreadPool/Dequeue", kWork},
    {70, "Thread/Creating", "ID:p ClrInstanceID:2"},
    {71, "Thread/Running", "ID:p ClrInstanceID:2"},
    {72, "Method/MethodDetails", "MethodID:x TypeID:x MethodToken:4 TypeParameterCount:4 LoaderModuleID:x"},
    {73, "TypeLoad/Start", "TypeLoadStartID:4 ClrInstanceID:2"},
    {74, "TypeLoad/Stop", "TypeLoadStartID:4 ClrInstanceID:2 LoadLevel:2 TypeID:x TypeName:s"},
    {80, "Exception/Start",
     "ExceptionType:s ExceptionMessage:s ExceptionEIP:p ExceptionHRESULT:4 ExceptionFlags:2 ClrInstanceID:2"},
    {81, "Contention/Start",
     "ContentionFlags:1 ClrInstanceID:2 v2 LockID:p AssociatedObjectID:p LockOwnerThreadID:8"},
    {85, "AppDomainResourceManagement/ThreadCreated",
     "ManagedThreadID:x AppDomainID:x Flags:4 ManagedThreadIndex:4 OSThreadID:4 ClrInstanceID:2"},
    {88, "ILStub/StubGenerated",
     "ClrInstanceID:2 ModuleID:x StubMethodID:x StubFlags:4 ManagedInteropMethodToken:4 "
     "ManagedInteropMethodNamespace:s ManagedInteropMethodName:s"},
    {90, "Contention/LockCreated", "LockID:p AssociatedObjectID:p ClrInstanceID:2"},
    {91, "Contention/Stop", "ContentionFlags:1 ClrInstanceID:2 v1 DurationNs:d"},
    {141, "Method/Load", kMethod},
    {142, "Method/Unload", kMethod},
    {143, "Method/LoadVerbose", kNamedMethod},
    {144, "Method/UnloadVerbose", kNamedMethod},
    {145, "Method/JittingStarted",
     "MethodID:x ModuleID:x MethodToken:4 MethodILSize:4 MethodNamespace:s MethodName:s MethodSignature:s"},
    {146, "Method/MemoryAllocatedForJitCode",
     "MethodID:x ModuleID:x JitHotCodeRequestSize:8 JitRODataRequestSize:8 AllocatedSizeForJitCode:8 "
     "JitAllocFlag:4 ClrInstanceID:2"},
    {151, "Loader/DomainModuleLoad", kDomainModule},
    {152, "Loader/ModuleLoad", kModule},
    {153, "Loader/ModuleUnload", kModule},
    {154, "Loader/AssemblyLoad", kAssembly},
    {155, "Loader/AssemblyUnload", kAssembly},
    {156, "Loader/AppDomainLoad", kDomain},
    {157, "Loader/AppDomainUnload", kDomain},
    {159, "Method/R2RGetEntryPoint",
     "MethodID:x MethodNamespace:s MethodName:s MethodSignature:s EntryPoint:x ClrInstanceID:2"},
    {160, "Method/R2RGetEntryPointStart", "MethodID:x ClrInstanceID:2"},
    {185, "Method/InliningSucceeded", ""},
    {187, "Runtime/Start", kRuntime},
    {188, "Method/TailCallSucceeded", ""},
    {190, "Method/ILToNativeMap", kIlMap},
    {191, "Method/TailCallFailed", ""},
    {192, "Method/InliningFailed", ""},
    {200, "GC/IncreaseMemoryPressure", "BytesAllocated:8 ClrInstanceID:2"},
    {201, "GC/DecreaseMemoryPressure", "BytesFreed:8 ClrInstanceID:2"},
    {202, "GC/MarkWithType", "HeapNum:4 ClrInstanceID:2 Type:4 Promoted:8"},
    {203, "GC/Join", "Heap:4 JoinTime:4 JoinType:4 ClrInstanceID:2"},
    {204, "GC/PerHeapHistory", kInstance},
    {205, "GC/GlobalHeapHistory",
     "FinalYoungestDesired:8 NumHeaps:4 CondemnedGeneration:4 Gen0ReductionCount:4 Reason:4 "
     "GlobalMechanisms:4"},
    {250, "ExceptionCatch/Start", kHandler},
    {251, "ExceptionCatch/Stop", ""},
    {252, "ExceptionFinally/Start", kHandler},
    {253, "ExceptionFinally/Stop", ""},
    {254, "ExceptionFilter/Start", kHandler},
    {255, "ExceptionFilter/Stop", ""},
    {256, "Exception/Stop", ""},
    {280, "TieredCompilation/Settings", "ClrInstanceID:2 Flags:4"},
    {281, "TieredCompilation/Pause", kInstance},
    {282, "TieredCompilation/Resume", "ClrInstanceID:2 NewMethodCount:4"},
    {283, "TieredCompilation/BackgroundJitStart", "ClrInstanceID:2 PendingMethodCount:4"},
    {284, "TieredCompilation/BackgroundJitStop", "ClrInstanceID:2 PendingMethodCount:4 JittedMethodCount:4"},
    {290, "AssemblyLoader/Start",
     "ClrInstanceID:2 AssemblyName:s AssemblyPath:s RequestingAssembly:s AssemblyLoadContext:s"},
    {291, "AssemblyLoader/Stop",
     "ClrInstanceID:2 AssemblyName:s AssemblyPath:s RequestingAssembly:s AssemblyLoadContext:s"},
    {292, "AssemblyLoader/ResolutionAttempted",
     "ClrInstanceID:2 AssemblyName:s Stage:2 AssemblyLoadContext:s Result:2"},
    {296, "AssemblyLoader/KnownPathProbed", "ClrInstanceID:2 FilePath:s Source:2 Result:4"},
    {301, "WaitHandleWait/Start", "WaitSource:1 AssociatedObjectID:p ClrInstanceID:2"},
    {302, "WaitHandleWait/Stop", kInstance},
    {303, "GC/AllocationSampled",
     "AllocationKind:4 ClrInstanceID:2 TypeID:p TypeName:s Address:p ObjectSize:8 SampledByteOffset:8"},
});

constexpr auto kRundownEvents = std::to_array<Known>({
    {10, "GCRundown/GCSettingsRundown", "HardLimit:8 LOHThreshold:8"},
    {142, "Method/DCStop", kMethod},
    {144, "Method/DCStopVerbose", kNamedMethod},
    {146, "Method/DCStopComplete", kInstance},
    {148, "Method/DCStopInit", kInstance},
    {150, "Method/ILToNativeMapDCStop", kIlMap},
    {152, "Loader/DomainModuleDCStop", kDomainModule},
    {154, "Loader/ModuleDCStop", kModule},
    {156, "Loader/AssemblyDCStop", kAssembly},
    {158, "Loader/AppDomainDCStop", kDomain},
    {187, "Runtime/Start", kRuntime},
    {280, "TieredCompilationRundown/SettingsDCStart", "ClrInstanceID:2 Flags:4"},
    {300, "ExecutionCheckpointRundown/ExecutionCheckpointDCEnd", "ClrInstanceID:2 Name:s Timestamp:8"},
});

constexpr auto kSamplerEvents = std::to_array<Known>({{0, "Thread/Sample", "Type:4"}});
constexpr auto kPrivateEvents = std::to_array<Known>(
    {{199, "GC/PinPlugAtGCTime", "PlugStart:p PlugEnd:p GapBeforeSize:p ClrInstanceID:2"}});

std::span<const Known> events_of(std::string_view provider) {
  if (provider == kRuntimeProvider) return kRuntimeEvents;
  if (provider == kRundownProvider) return kRundownEvents;
  if (provider == kSamplerProvider) return kSamplerEvents;
  if (provider == "Microsoft-Windows-DotNETRuntimePrivate") return kPrivateEvents;
  return {};
}

FieldType type_for(char code, uint32_t pointer_size) {
  switch (code) {
    case '1':
      return FieldType::uint8;
    case '2':
      return FieldType::uint16;
    case '4':
      return FieldType::uint32;
    case '8':
      return FieldType::uint64;
    case 'd':
      return FieldType::float64;
    case 'g':
      return FieldType::guid;
    case 's':
      return FieldType::string;
    case 'p':
      return pointer_size == 4 ? FieldType::address32 : FieldType::address64;
    default:
      return FieldType::address64;
  }
}

}  // namespace

nettrace::EventType described(nettrace::EventType type, uint32_t pointer_size) {
  const std::span<const Known> events = events_of(type.provider);
  if (const auto known = std::ranges::find(events, type.id, &Known::id); known != events.end()) {
    type.name = known->name;
    if (!known->fields.empty()) type.fields.clear();
    for (std::string_view rest = known->fields; !rest.empty();) {
      std::string_view word = take_word(rest);
      const std::string_view name = take_until(word, ':');
      if (word.empty() && parse_number<uint32_t>(name.substr(1)) > type.version) break;
      if (!word.empty())
        type.fields.push_back({.name = std::string(name), .type = type_for(word.front(), pointer_size)});
    }
  }
  if (type.name.empty()) type.name = "EventID(" + std::to_string(type.id) + ")";
  return type;
}

}  // namespace hotprobe::dotnet::events
