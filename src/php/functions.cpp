#include "php/functions.h"

#include <algorithm>
#include <bit>

#include "base/clock.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kTrustNs = kSecond;
constexpr size_t kMaxFunctions = 20'000;
constexpr size_t kLongestText = 1024;
constexpr uint32_t kMaxFrameless = 1024;

bool is_trusted(const Function& function, int64_t now_ns) {
  return function.lasting && now_ns - function.checked_ns < kTrustNs;
}

bool contains(Range range, uint64_t address) {
  return address >= range.address && address < range.end();
}

std::optional<std::string_view> text_at(Snapshot& snapshot, uint64_t address) {
  return address == 0 ? "" : snapshot.string(address, kLongestText);
}

}  // namespace

profile::Frame Function::frame_at(uint32_t line, bool is_root) const {
  std::string function = name;
  if (name.empty() && is_root) function = names::kMainName;
  if (name.contains("{closure")) function = fmt::format("{{closure:{}}}", identity.first_line);
  profile::Frame frame = namer->frame_of({class_name, function, file});
  frame.line = line;
  return frame;
}

Function::Op parse_op(const Layout& layout, std::string_view bytes) {
  return {.line = field<uint32_t>(bytes, layout.op_line),
          .code = field<uint8_t>(bytes, layout.op_code),
          .extended = field<uint32_t>(bytes, kOpExtended),
          .result = field<uint32_t>(bytes, kOpResult),
          .operands = {{{field<uint8_t>(bytes, kOpFirstKind), field<uint32_t>(bytes, kOpFirst)},
                        {field<uint8_t>(bytes, kOpSecondKind), field<uint32_t>(bytes, kOpSecond)}}}};
}

FunctionCache::FunctionCache(const Layout& layout, std::span<const target::Mapping> maps, bool one_request,
                             names::FrameNamer namer, uint64_t frameless_table)
    : layout_(layout),
      one_request_(one_request),
      namer_(std::make_shared<names::FrameNamer>(std::move(namer))),
      frameless_table_(frameless_table) {
  for (const target::Mapping& mapping : maps) {
    const Range range{mapping.start, mapping.end - mapping.start};
    if (mapping.path == "[heap]") heap_ = range;
    if (mapping.path == "/dev/zero" || mapping.path == "/anon_hugepage" || mapping.path.starts_with("/SYSV"))
      shared_.push_back(range);
  }
}

FunctionCache FunctionCache::emptied() const {
  FunctionCache copy = *this;
  copy.functions_.clear();
  copy.frameless_.clear();
  copy.inclusions_.clear();
  return copy;
}

void FunctionCache::plan(uint64_t address, uint64_t opline, int64_t now_ns,
                         std::vector<Range>& ranges) const {
  const auto found = functions_.find(address);
  if (found == functions_.end()) {
    ranges.push_back({address, layout_.function_first_line + sizeof(uint32_t)});
  } else {
    const Function& function = *found->second;
    const bool trusted = is_trusted(function, now_ns);
    if (!trusted) ranges.insert(ranges.end(), function.sources.begin(), function.sources.end());
    if (function.is_internal() || (trusted && function.ops.contains(opline))) return;
  }
  ranges.push_back({opline, layout_.op_size});
}

std::optional<Function::Identity> FunctionCache::read_identity(Snapshot& snapshot, uint64_t address) const {
  std::string_view bytes = snapshot.bytes(address, layout_.function_scope + sizeof(uint64_t));
  if (bytes.empty()) return std::nullopt;
  const auto flags = field<uint32_t>(bytes, layout_.function_flags);
  Function::Identity identity{.type = FunctionType(bytes[0]),
                              .name = field(bytes, layout_.function_name),
                              .scope = field(bytes, layout_.function_scope),
                              .is_closure = (flags & layout_.flag_closure) != 0,
                              .is_trampoline = (flags & layout_.flag_trampoline) != 0};
  if (identity.type == FunctionType::internal) return identity;
  if (identity.type != FunctionType::user && identity.type != FunctionType::evaluated) return std::nullopt;
  bytes = snapshot.bytes(address, layout_.function_first_line + sizeof(uint32_t));
  if (bytes.empty()) return std::nullopt;
  identity.file = field(bytes, layout_.function_file);
  identity.ops = field(bytes, layout_.function_ops);
  identity.op_count = field<uint32_t>(bytes, layout_.function_op_count);
  identity.first_line = field<uint32_t>(bytes, layout_.function_first_line);
  return identity.file == 0 ? std::nullopt : std::optional(identity);
}

std::optional<std::string> FunctionCache::read_class_name(Snapshot& snapshot, uint64_t address) const {
  if (address == 0) return "";
  const auto text = snapshot.word(address + layout_.class_name);
  const auto name = text ? text_at(snapshot, *text) : std::nullopt;
  if (!name) return std::nullopt;
  const size_t end = name->find('\0');
  if (end == std::string_view::npos || layout_.class_file == 0) return std::string(*name);
  // In PHP 7 the name of an anonymous class can end in an address instead of a line.
  const auto file = snapshot.string(snapshot.word(address + layout_.class_file).value_or(0), kLongestText);
  const std::string_view line = snapshot.bytes(address + layout_.class_first_line, sizeof(uint32_t));
  if (!file || line.empty()) return std::nullopt;
  return fmt::format("{}{}:{}", name->substr(0, end + 1), *file, field<uint32_t>(line, 0));
}

bool FunctionCache::is_lasting(uint64_t address, const Function::Identity& identity) const {
  if (identity.is_closure || identity.is_trampoline) return false;
  if (one_request_ && identity.name != 0) return true;
  if (identity.type == FunctionType::internal) return contains(heap_, address);
  return std::ranges::any_of(shared_, [&](Range range) { return contains(range, address); });
}

std::shared_ptr<Function> FunctionCache::find(Snapshot& snapshot, uint64_t address, int64_t now_ns) {
  const auto found = functions_.find(address);
  std::shared_ptr<Function> function = found == functions_.end() ? nullptr : found->second;
  if (function && is_trusted(*function, now_ns)) return function;

  sources_.clear();
  snapshot.log_to(&sources_);
  const auto identity = read_identity(snapshot, address);
  std::optional<std::string_view> name, file;
  std::optional<std::string> class_name;
  if (identity) {
    name = text_at(snapshot, identity->name);
    file = text_at(snapshot, identity->file);
    class_name = read_class_name(snapshot, identity->scope);
  }
  snapshot.log_to(nullptr);
  if (!identity || !name || !file || !class_name) return nullptr;

  if (!function || function->identity != *identity || function->name != *name || function->file != *file ||
      function->class_name != *class_name) {
    if (functions_.size() >= kMaxFunctions) functions_.clear();
    function = functions_[address] = std::make_shared<Function>(
        Function{address, *identity, std::string(*name), *class_name, std::string(*file), namer_});
    function->lasting = is_lasting(address, *identity);
  }
  function->sources = sources_;
  function->checked_ns = now_ns;
  function->ops.clear();
  return function;
}

std::optional<Function::Op> FunctionCache::op_at(Snapshot& snapshot, Function& function,
                                                 uint64_t opline) const {
  const uint64_t offset = opline - function.identity.ops;
  if (offset % layout_.op_size != 0 || offset / layout_.op_size >= function.identity.op_count)
    return std::nullopt;
  if (const auto found = function.ops.find(opline); found != function.ops.end()) return found->second;
  const std::string_view bytes = snapshot.bytes(opline, layout_.op_size);
  if (bytes.empty()) return std::nullopt;
  const Function::Op op = parse_op(layout_, bytes);
  if (function.lasting) function.ops.emplace(opline, op);
  return op;
}

std::shared_ptr<Function> FunctionCache::frameless(Snapshot& snapshot, const Function::Op& op,
                                                   int64_t now_ns) {
  if (const auto found = frameless_.find(op.extended); found != frameless_.end()) return found->second;
  const auto table = op.extended < kMaxFrameless ? snapshot.word(frameless_table_) : std::nullopt;
  const auto address = table ? snapshot.word(*table + op.extended * sizeof(uint64_t)) : std::nullopt;
  std::shared_ptr<Function> function = address ? find(snapshot, *address, now_ns) : nullptr;
  if (!function || !function->is_internal() || function->name.empty()) return nullptr;
  return frameless_[op.extended] = std::move(function);
}

std::shared_ptr<Function> FunctionCache::inclusion(const Function::Op& op) {
  constexpr std::array kNameByBit{"eval", "include", "include_once", "require", "require_once"};
  if (!std::has_single_bit(op.extended) || op.extended >> kNameByBit.size() != 0) return nullptr;
  std::shared_ptr<Function>& function = inclusions_[op.extended];
  if (!function) {
    function = std::make_shared<Function>(
        Function{.name = kNameByBit[std::countr_zero(op.extended)], .namer = namer_});
  }
  return function;
}

}  // namespace hotprobe::php
