#include "php/functions.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kTrustNs = kSecond;
constexpr size_t kMostFunctions = 20'000;
constexpr size_t kLongestText = 1024;

bool is_trusted(const Function& function, int64_t now_ns) {
  return function.lasting && now_ns - function.checked_ns < kTrustNs;
}

bool contains(Range range, uint64_t address) {
  return address >= range.address && address < range.end();
}

// The name of an anonymous class goes on after a NUL.
std::optional<std::string_view> text_at(Snapshot& snapshot, uint64_t address) {
  if (address == 0) return "";
  const auto text = snapshot.string(address, kLongestText);
  return text ? std::optional(text->substr(0, text->find('\0'))) : std::nullopt;
}

}  // namespace

profile::Frame Function::frame_at(uint32_t line, bool is_root) const {
  profile::Frame frame{.function = name,
                       .class_name = class_name,
                       .file = file,
                       .line = line,
                       .kind = profile::FrameKind::script};
  if (name.empty()) {
    frame.function = is_root ? "{main}" : fmt::format("{{file:{}}}", base_name(file));
    frame.class_name.clear();
  } else if (name.contains("{closure")) {
    frame.function = fmt::format("{{closure:{}:{}}}", base_name(file), identity.first_line);
  }
  return frame;
}

FunctionCache::FunctionCache(const Layout& layout, std::span<const target::Mapping> maps, bool one_request)
    : layout_(layout), one_request_(one_request) {
  for (const target::Mapping& mapping : maps) {
    const Range range{mapping.start, mapping.end - mapping.start};
    if (mapping.path == "[heap]") heap_ = range;
    if (mapping.path == "/dev/zero" || mapping.path == "/anon_hugepage" || mapping.path.starts_with("/SYSV"))
      shared_.push_back(range);
  }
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
  std::optional<std::string_view> name, file, class_name;
  if (identity) {
    name = text_at(snapshot, identity->name);
    file = text_at(snapshot, identity->file);
    const auto class_text = identity->scope == 0 ? 0 : snapshot.word(identity->scope + layout_.class_name);
    if (class_text) class_name = text_at(snapshot, *class_text);
  }
  snapshot.log_to(nullptr);
  if (!identity || !name || !file || !class_name) return nullptr;

  if (!function || function->identity != *identity || function->name != *name || function->file != *file ||
      function->class_name != *class_name) {
    if (functions_.size() >= kMostFunctions) functions_.clear();
    function = functions_[address] = std::make_shared<Function>(
        Function{address, *identity, std::string(*name), std::string(*class_name), std::string(*file)});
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
  const Function::Op op{field<uint32_t>(bytes, layout_.op_line), field<uint8_t>(bytes, layout_.op_code)};
  if (function.lasting) function.ops.emplace(opline, op);
  return op;
}

}  // namespace hotprobe::php
