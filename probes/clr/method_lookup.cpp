#include "clr/method_lookup.h"

#include "clr/dynamic_name.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/own_memory.h"
#include "clr/unload_guard.h"

namespace hotprobe::probe::method_lookup {
namespace {

using Status = wire::Method::Status;

constexpr uint32_t kMaxNameUnits = 1024;
constexpr size_t kMaxNesting = 16;

// The strings of a Method record. Whatever does not fit is left out.
class Names {
 public:
  void clear() { size_ = 0; }
  void add(char16_t unit) {
    if (size_ + kMaxNameUnits < units_.size()) units_[size_++] = unit;
  }
  // `fill` is given a buffer and its capacity.
  template <typename Fill>
  void add_from(Fill fill) {
    if (size_ + 2 * kMaxNameUnits > units_.size()) return;
    char16_t* text = &units_[size_];
    text[0] = u'\0';
    if (fill(text, kMaxNameUnits) < kOk) return;
    for (uint32_t i = 0; i < kMaxNameUnits && text[i] != u'\0'; ++i) ++size_;
  }
  void end_string() { units_[size_++] = u'\0'; }
  const char16_t* data() const { return units_.data(); }
  uint32_t bytes() const { return size_ * sizeof(char16_t); }

 private:
  std::array<char16_t, 8 * kMaxNameUnits> units_{};
  uint32_t size_ = 0;
};

constinit Names names;
constinit std::array<wire::IlRange, 4096> il_ranges{};

// "[TKey,TValue]"
void add_generic_parameters(Metadata& metadata, Token owner) {
  void* enumerator = nullptr;
  std::array<Token, 16> parameters{};
  uint32_t count = 0;
  if (metadata.generic_parameters(&enumerator, owner, parameters.data(), parameters.size(), &count) != kOk)
    count = 0;
  if (enumerator != nullptr) metadata.close_enum(enumerator);
  for (uint32_t i = 0; i < count; ++i) {
    names.add(i == 0 ? u'[' : u',');
    names.add_from([&](char16_t* text, uint32_t room) {
      return metadata.generic_parameter_name(parameters[i], text, room);
    });
  }
  if (count > 0) names.add(u']');
}

// "Namespace.Outer`1+Inner[T]"
void add_type_name(Metadata& metadata, Token type) {
  std::array<Token, kMaxNesting> nesting{type};
  size_t depth = 1;
  while (depth < nesting.size() && metadata.enclosing_type(nesting[depth - 1], &nesting[depth]) == kOk)
    ++depth;
  while (depth-- > 0) {
    names.add_from(
        [&](char16_t* text, uint32_t room) { return metadata.type_name(nesting[depth], text, room); });
    if (depth > 0) names.add(u'+');
  }
  add_generic_parameters(metadata, type);
}

void describe_method(Runtime& runtime, FunctionId function, wire::Method& method) {
  ComPointer<Metadata> metadata;
  if (runtime.function_info(function, &method.module, &method.token) != kOk ||
      runtime.metadata(method.module, metadata.out()) != kOk || !metadata) {
    method.status = Status::unloaded;
    return;
  }
  Token type = 0;
  names.add_from(
      [&](char16_t* text, uint32_t room) { return metadata->method_name(method.token, &type, text, room); });
  add_generic_parameters(*metadata, method.token);
  names.end_string();
  if (type != 0) add_type_name(*metadata, type);
  names.end_string();

  uint64_t assembly = 0;
  uint64_t domain = 0;
  uint32_t flags = 0;
  runtime.module_info(method.module, nullptr, 0, &assembly, &flags);
  method.collectible = (flags & Runtime::kCollectibleModule) != 0;
  if (assembly != 0) {
    names.add_from(
        [&](char16_t* text, uint32_t room) { return runtime.assembly_info(assembly, text, room, &domain); });
  }
  names.end_string();
  names.add_from([&](char16_t* text, uint32_t room) {
    return runtime.module_info(method.module, text, room, &assembly, &flags);
  });
  names.end_string();
}

// A method has one range for each time that it was compiled.
CodeRange find_code_range(Runtime& runtime, FunctionId function, bool dynamic, uint64_t address) {
  CodeRange range;
  if (dynamic) {
    runtime.first_code_range(function, &range);
  } else {
    std::array<uint64_t, 32> starts{};
    uint32_t count = 0;
    uint64_t nearest = 0;
    if (runtime.code_starts(function, 0, starts.data(), starts.size(), &count) != kOk) return {};
    for (const uint64_t start : starts) nearest = start <= address && start > nearest ? start : nearest;
    // A method's recorded entry can also be a stub, and the runtime does not check for that.
    FunctionId owner = 0;
    if (nearest != 0 && runtime.function_at(nearest, &owner, nullptr) == kOk && owner == function) {
      runtime.code_range_from(nearest, &range);
    }
  }
  return address - range.start < range.size ? range : CodeRange{};
}

wire::Method look_up(Runtime& runtime, const wire::Lookup& lookup) {
  const unload_guard::Lookup guard;
  FunctionId function = 0;
  if (!guard) return {.asked = lookup, .status = Status::ask_again};
  if (guard.is_stale(lookup)) return {.asked = lookup, .status = Status::unloaded};
  if (runtime.function_at(lookup.address, &function, nullptr) != kOk || function == 0) {
    return {.asked = lookup, .status = Status::not_a_method};
  }

  int32_t dynamic = 0;
  runtime.is_dynamic(function, &dynamic);
  wire::Method method{.asked = lookup, .status = dynamic != 0 ? Status::dynamic : Status::found};
  if (dynamic != 0) {
    names.add_from(
        [&](char16_t* text, uint32_t room) { return read_dynamic_name(runtime, function, text, room); });
    names.end_string();
  } else {
    describe_method(runtime, function, method);
  }
  const CodeRange range = find_code_range(runtime, function, dynamic != 0, lookup.address);
  const uint64_t first_bytes =
      range.size < method.first_bytes.size() ? range.size : method.first_bytes.size();
  if (first_bytes > 0 && is_readable(range.start, first_bytes)) {
    method.start = range.start;
    method.size = range.size;
    std::memcpy(method.first_bytes.data(), reinterpret_cast<const void*>(range.start), first_bytes);
  }
  return method;
}

}  // namespace

void find_methods(Runtime& runtime, std::span<const wire::Lookup> lookups) {
  CodeRange reported;
  for (const wire::Lookup& lookup : lookups) {
    if (lookup.address - reported.start < reported.size) continue;
    names.clear();
    const wire::Method method = look_up(runtime, lookup);
    if (output::write(method, names.data(), names.bytes())) reported = {method.start, method.size};
  }
}

void map_il(Runtime& runtime, std::span<const wire::Lookup> starts) {
  for (const wire::Lookup& start : starts) {
    // A generic method's code goes with a type argument that is unloaded, whichever module it is from.
    const unload_guard::Lookup guard;
    if (!guard) continue;  // hotprobe asks again
    FunctionId function = 0;
    uint32_t count = 0;
    if (runtime.function_at(start.address, &function, nullptr) != kOk ||
        runtime.il_map(start.address, il_ranges.data(), il_ranges.size(), &count) != kOk)
      count = 0;
    if (count > il_ranges.size()) count = il_ranges.size();
    output::write(wire::IlMap{start.address}, il_ranges.data(), count * sizeof(wire::IlRange));
  }
}

void read_calls(std::span<const wire::Lookup> return_addresses) {
  using Bytes = decltype(wire::CallCode::bytes);
  for (const wire::Lookup& call : return_addresses)
    output::write(wire::CallCode{call.address, own_memory::value_at<Bytes>(call.address - sizeof(Bytes))});
}

}  // namespace hotprobe::probe::method_lookup
