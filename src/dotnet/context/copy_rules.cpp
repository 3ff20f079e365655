#include "dotnet/context/copy_rules.h"

#include <algorithm>

#include "dotnet/context/awaiters.h"
#include "dotnet/context/framework.h"
#include "dotnet/objects/heap_scan.h"
#include "dotnet/pdb/definitions.h"

namespace hotprobe::dotnet::context {
namespace {

using objects::Type;
using objects::Types;
using wire::CopyRule;

constexpr int64_t kRefreshNs = 200 * kMillisecond;
constexpr int64_t kLongestTypeLookNs = 10 * kSecond;
constexpr int64_t kHeapLookNs = 25 * kMillisecond;
constexpr int kMaxHeapLooks = 20;
constexpr uint32_t kMaxTypesOfModule = 1 << 16;
constexpr uint32_t kMaxFieldOffset = 2000;

struct NamedRule {
  std::string_view assembly;
  std::string_view type;
  uint8_t flags = 0;
  std::array<std::string_view, 4> links{};
  std::string_view value{};  // a field that is only read
};

constexpr std::string_view kCore = "System.Private.CoreLib";
constexpr auto kNamedRules = std::to_array<NamedRule>({
    // Until a box has a rule of its own, its state machine can still be searched for the request.
    {kCore, kTask, CopyRule::kRoot | CopyRule::kPeeksAtAll, {"m_continuationObject"}, "m_stateFlags"},
    {kCore, kContinuation, CopyRule::kRoot | CopyRule::kPeeksAtAll, {"Next"}},
    {kCore,
     "System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation",
     CopyRule::kRoot,
     {"Next", "RuntimeAsyncTask"},
     "ResumeInfo"},
    {kCore, kDelegate, 0, {"_target"}},
    {kCore,
     "System.Runtime.CompilerServices.AsyncMethodBuilderCore+ContinuationWrapper",
     0,
     {"_continuation"}},
    {kCore, "System.Threading.Tasks.AwaitTaskContinuation", 0, {"m_action"}},
    {kCore, "System.Threading.Tasks.ContinueWithTaskContinuation", 0, {"m_task"}},
    {kCore, "System.String"},
    {kCore, "System.Threading.Thread", 0, {"_executionContext"}},
    {kCore, "System.Threading.ExecutionContext", 0, {"m_localValues"}},
    {kCore, "System.Threading.AsyncLocalValueMap+OneElementAsyncLocalValueMap", CopyRule::kFollowsAll},
    {kCore, "System.Threading.AsyncLocalValueMap+TwoElementAsyncLocalValueMap", CopyRule::kFollowsAll},
    {kCore, "System.Threading.AsyncLocalValueMap+ThreeElementAsyncLocalValueMap", CopyRule::kFollowsAll},
    {kCore, "System.Threading.AsyncLocalValueMap+FourElementAsyncLocalValueMap", CopyRule::kFollowsAll},
    {kCore, "System.Threading.AsyncLocalValueMap+MultiElementAsyncLocalValueMap", CopyRule::kFollowsAll},
    {kCore, "System.Threading.AsyncLocalValueMap+ManyElementAsyncLocalValueMap", 0, {"_entries"}},
    {kCore, kEventActivity, 0, {"m_creator", "m_name"}, "m_guid"},
    {"System.Diagnostics.DiagnosticSource",
     kActivity,
     0,
     {"_traceId", "_spanId", "<Parent>k__BackingField", "<OperationName>k__BackingField"},
     "<Duration>k__BackingField"},
    {"Microsoft.AspNetCore.Server.Kestrel.Core",
     kHttpProtocol,
     CopyRule::kRoot,
     {"_endpoint", "<Path>k__BackingField", "_methodText"},
     "<Method>k__BackingField"},
    {"Microsoft.AspNetCore.Routing",
     kRouteEndpoint,
     0,
     {"<RoutePattern>k__BackingField", "<DisplayName>k__BackingField"}},
    {"Microsoft.AspNetCore.Routing",
     "Microsoft.AspNetCore.Routing.Patterns.RoutePattern",
     0,
     {"<RawText>k__BackingField"}},
    {"Microsoft.AspNetCore.Hosting", kRequestScope, 0, {"_path"}},
    {"Microsoft.Extensions.Logging",
     "Microsoft.Extensions.Logging.LoggerFactoryScopeProvider+Scope",
     0,
     {"<State>k__BackingField", "<Parent>k__BackingField"}},
    {"Microsoft.Data.Sqlite", "Microsoft.Data.Sqlite.SqliteCommand", CopyRule::kRoot, {"_commandText"}},
    {"Microsoft.Data.Sqlite", "Microsoft.Data.Sqlite.SqliteDataReader", CopyRule::kRoot, {"_command"}},
    {"Microsoft.Data.SqlClient", "Microsoft.Data.SqlClient.SqlCommand", CopyRule::kRoot, {"_commandText"}},
    {"Npgsql", "Npgsql.NpgsqlCommand", CopyRule::kRoot, {"_commandText"}},
});

class RuleWriter {
 public:
  RuleWriter(Types& types, const Type& type, uint8_t flags) : types_(types), type_(type) {
    const bool takes_all = (flags & CopyRule::kFollowsAll) != 0 || type.item_bytes != 0;
    rule_.flags = flags;
    rule_.item_bytes = static_cast<uint8_t>(type.item_bytes);
    // The size of a type counts the header, which lies before the object.
    cover(takes_all ? type.bytes - 8 : 16);
    if ((flags & CopyRule::kPeeksAtAll) != 0) cover(kPeekedBytes);
  }

  uint32_t offset_of(std::string_view field) const {
    return types_.field(type_, field).value_or(objects::Field()).offset;
  }

  void link(uint32_t offset) {
    auto* free = std::ranges::find(rule_.links, 0);
    if (offset == 0 || offset > kMaxFieldOffset || free == rule_.links.end()) return;
    *free = offset;
    cover(offset + 8);
  }
  // The struct by which a source of ValueTasks keeps its awaiter begins with references.
  void link_source(uint32_t offset) {
    for (uint32_t word = 0; offset != 0 && word < kWordsOfSource; ++word) link(offset + 8 * word);
  }
  void test(uint32_t offset, uint32_t mask, uint32_t value) {
    if (offset == 0 || offset > kMaxFieldOffset) return;
    rule_.test_offset = offset;
    rule_.test_mask = mask;
    rule_.test_value = value;
    cover(offset + 4);
  }
  void cover(uint32_t bytes) {
    rule_.bytes = std::max<uint32_t>(rule_.bytes, std::min(bytes, kMaxFieldOffset + 16));
  }
  const CopyRule& rule() const { return rule_; }

 private:
  static constexpr uint32_t kPeekedBytes = 160;

  Types& types_;
  const Type& type_;
  CopyRule rule_{};
};

CopyRule named_rule(Types& types, const Type& type, const NamedRule& named) {
  RuleWriter writer(types, type, named.flags);
  for (const std::string_view field : named.links) writer.link(writer.offset_of(field));
  writer.cover(writer.offset_of(named.value) + 16);
  if (type.name == kTask) writer.test(writer.offset_of("m_stateFlags"), kTaskCompleted, 0);
  return writer.rule();
}

CopyRule box_rule(Types& types, const Type& type, const BoxLayout& box) {
  RuleWriter writer(types, type, CopyRule::kRoot);
  const bool ends_chain = !box.field.is_reference && is_request_loop(box.machine->name);
  if (!ends_chain) writer.link(writer.offset_of("m_continuationObject"));
  writer.link_source(writer.offset_of("_valueTaskSource"));
  writer.cover(writer.offset_of("m_stateFlags") + 4);
  if (box.field.is_reference) {
    writer.link(box.field.offset);
    writer.test(writer.offset_of("m_stateFlags"), kTaskCompleted, 0);
    return writer.rule();
  }
  const auto inside = [&](std::string_view name) {
    const auto field = types.field(*box.machine, name);
    return field ? box.field.offset + field->offset - 8 : 0;
  };
  writer.test(inside(kStateField), UINT32_MAX, kRunningState);
  if (ends_chain) writer.link(inside(kThisField));
  return writer.rule();
}

std::optional<CopyRule> rule_for(Types& types, const Type& type) {
  if (const auto* named = std::ranges::find(kNamedRules, type.name, &NamedRule::type);
      named != kNamedRules.end())
    return named_rule(types, type, *named);
  if (const auto box = layout_of_box(types, type)) return box_rule(types, type, *box);
  // Only those of references and of their pairs are ever reached.
  if (type.item_bytes != 0)
    return type.item_bytes % 8 == 0 && type.item_bytes <= 24
               ? std::optional(RuleWriter(types, type, CopyRule::kFollowsAll).rule())
               : std::nullopt;

  RuleWriter writer(types, type, type.name == kRuntimeAsyncTask ? CopyRule::kRoot : 0);
  if (type.name == kRuntimeAsyncTask) {
    writer.link(writer.offset_of("m_stateObject"));
    writer.link(writer.offset_of("m_continuationObject"));
    writer.test(writer.offset_of("m_stateFlags"), kTaskCompleted, 0);
  } else if (type.name == kList) {
    const objects::TypeRef item = types.last_type_argument(type);
    if (!item || item->name != "System.Object") return std::nullopt;
    writer.link(writer.offset_of("_items"));
  } else if (type.name.contains(">d") && writer.offset_of(kStateField) != 0) {
    writer.cover(writer.offset_of(kStateField) + 4);
    writer.link_source(writer.offset_of(kPromiseField));
  } else {
    return std::nullopt;
  }
  return writer.rule();
}

}  // namespace

CopyRules::CopyRules(objects::Clr& clr) : clr_(clr) {
  plan_->thread_object = clr.layout().thread_object;
  plan_->has_segments = clr.layout().major < 7 ? 1 : 0;
  refresh();
}

void CopyRules::refresh() {
  if (!next_refresh_.passed()) return;
  next_refresh_ = Deadline::after(kRefreshNs);
  if (const objects::AddressRange heap = clr_.heap();
      heap.start != 0 && (heap.start != plan_->heap_start || heap.end != plan_->heap_end)) {
    plan_->heap_start = heap.start;
    plan_->heap_end = heap.end;
    has_changed_ = true;
  }
  if (const uint32_t count = clr_.count_assemblies(); std::exchange(assembly_count_, count) != count) {
    const std::vector<objects::Clr::ListedModule> modules = clr_.modules();
    for (const auto& module : modules) find_named_types(module);
    last_load_ns_ = monotonic_ns();
    next_type_look_ = Deadline::after(0);
  }
  if (!next_type_look_.passed()) return;
  // Types mostly come soon after their assembly, and some never do.
  next_type_look_ = Deadline::after(std::min((monotonic_ns() - last_load_ns_) / 10, kLongestTypeLookNs));
  const size_t added = std::erase_if(unloaded_types_, [&](const auto& waiting) {
    const objects::TypeRef type = clr_.types().defined_type(*waiting.first, waiting.second);
    if (type) add(*type);
    return type != nullptr;
  });
  if (added > 0) ++plan_->generation;
}

void CopyRules::find_named_types(const objects::Clr::ListedModule& listed) {
  constexpr size_t kMaxSearchedModules = 64;
  if (std::ranges::count(kNamedRules, listed.name, &NamedRule::assembly) == 0 ||
      searched_modules_.size() >= kMaxSearchedModules || !searched_modules_.insert(listed.address).second)
    return;
  const objects::ModuleRef module = clr_.types().module_at(listed.address);
  if (!module || !module->metadata) return;
  const pdb::Metadata& metadata = *module->metadata;
  for (uint32_t row = 1; row <= std::min(metadata.rows(pdb::Table::type), kMaxTypesOfModule); ++row) {
    const std::string last_part = metadata.text(metadata.row(pdb::Table::type, row)[1]);
    const auto is_it = [&](const NamedRule& named) {
      return named.type.ends_with(last_part) && named.type == pdb::type_name(metadata, row);
    };
    if (std::ranges::any_of(kNamedRules, is_it)) unloaded_types_.emplace_back(module, row);
  }
}

void CopyRules::learn(const Type& type) {
  constexpr size_t kMaxMetTypes = 20'000;
  if (met_types_.size() >= kMaxMetTypes) met_types_.clear();
  if (met_types_.insert(type.address).second) add(type);
}

void CopyRules::learn_from_heap(const target::Process& process) {
  if (heap_looks_ >= kMaxHeapLooks) return;
  const Deadline enough = Deadline::after(kHeapLookNs);
  const auto learn_if_async = [&](const Type& type) {
    if (type.name.contains(">d") || type.name == kRuntimeAsyncTask || layout_of_box(clr_.types(), type))
      learn(type);
    return false;
  };
  const auto scan =
      objects::scan_heap(clr_, process, learn_if_async, [&] { return enough.passed(); }, heap_place_);
  heap_place_ = scan ? scan->stopped_at : 0;
  heap_looks_ = heap_place_ == 0 ? kMaxHeapLooks : heap_looks_ + 1;
}

void CopyRules::add(const Type& type) {
  // The place of a type that can be unloaded may be another's tomorrow, and the plan would fill up.
  const std::optional<CopyRule> rule = type.is_collectible ? std::nullopt : rule_for(clr_.types(), type);
  const size_t slot = plan_->slot_of(type.address);
  if (!rule || slot == wire::CopyPlan::kTypeSlots) return;
  const auto known = std::span(plan_->rules).first(rule_count_);
  const auto index = static_cast<size_t>(std::ranges::find(known, *rule) - known.begin());
  if (index == wire::CopyPlan::kRules) return;
  rule_count_ = std::max(rule_count_, index + 1);
  plan_->rules[index] = *rule;
  plan_->types[slot] = type.address * wire::CopyPlan::kRules + index;
  has_changed_ = true;
}

void CopyRules::watch(size_t place, uint64_t lock, uint32_t holder) {
  plan_->locks[place] = lock;
  plan_->first_holders[place] = holder;
  if (lock != 0) ++plan_->locks_version;
  has_changed_ = true;
}

}  // namespace hotprobe::dotnet::context
