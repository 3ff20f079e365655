#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "php/layout.h"
#include "php/memory.h"
#include "php/names/frame_namer.h"
#include "profile/frame_pool.h"
#include "target/procfs.h"

namespace hotprobe::php {

struct Function {
  struct Operand {
    uint8_t kind = kOperandUnused;
    uint32_t slot = 0;  // in bytes from the start of the frame
    bool is_in_frame() const { return kind > kOperandConstant; }
  };
  struct Op {
    uint32_t line = 0;
    uint8_t code = 0;
    uint32_t extended = 0;  // what it means depends on the code
    uint32_t result = 0;    // a slot
    std::array<Operand, 2> operands;
  };
  // The fields of a zend_function that say which one it is.
  struct Identity {
    FunctionType type = FunctionType::internal;
    uint64_t name = 0, scope = 0, file = 0, ops = 0;
    uint32_t op_count = 0, first_line = 0;
    bool is_closure = false, is_trampoline = false;
    bool operator==(const Identity&) const = default;
  };

  uint64_t address = 0;
  Identity identity;
  std::string name, class_name, file;  // the class as in names::Code
  std::shared_ptr<names::FrameNamer> namer;

  bool is_internal() const { return identity.type == FunctionType::internal; }
  // The engine makes these up: for the bottom of a fiber, and for the place where an attribute stands.
  bool is_filler() const { return name.empty() && (is_internal() || identity.is_trampoline); }
  profile::Frame frame_at(uint32_t line, bool is_root) const;

  // For the cache.
  bool lasting = false;
  int64_t checked_ns = 0;
  std::vector<Range> sources;  // where the above was read from
  std::unordered_map<uint64_t, Op> ops;
  // For whoever interns frames: by line.
  std::unordered_map<uint32_t, profile::FrameRef> frames;
};

// `bytes` is a whole zend_op.
Function::Op parse_op(const Layout& layout, std::string_view bytes);

// The functions of a process, or of all the workers forked from one, by address. Without opcache the next
// request puts other functions at the same addresses, so only those that cannot be freed are taken on trust,
// and even those only for a while: opcache can be reset.
class FunctionCache {
 public:
  // With `one_request`, as in the CLI, a named function stays until the end. `frameless_table` is the
  // address of zend_flf_functions.
  FunctionCache(const Layout& layout, std::span<const target::Mapping> maps, bool one_request,
                names::FrameNamer namer = names::FrameNamer(), uint64_t frameless_table = 0);

  FunctionCache emptied() const;

  // Adds what find() and op_at() will read, so that it can be fetched at once.
  void plan(uint64_t address, uint64_t opline, int64_t now_ns, std::vector<Range>& ranges) const;
  // Null if no function is there.
  std::shared_ptr<Function> find(Snapshot& snapshot, uint64_t address, int64_t now_ns);
  // Nothing if that is not one of the function's instructions.
  std::optional<Function::Op> op_at(Snapshot& snapshot, Function& function, uint64_t opline) const;

  // What debug_backtrace shows as calls though they have no frame: a frameless built-in, and an `include` or
  // `eval` that is still compiling. Null if the instruction names none.
  std::shared_ptr<Function> frameless(Snapshot& snapshot, const Function::Op& op, int64_t now_ns);
  std::shared_ptr<Function> inclusion(const Function::Op& op);

 private:
  std::optional<std::string> read_class_name(Snapshot& snapshot, uint64_t address) const;
  std::optional<Function::Identity> read_identity(Snapshot& snapshot, uint64_t address) const;
  bool is_lasting(uint64_t address, const Function::Identity& identity) const;

  const Layout& layout_;
  bool one_request_;
  std::shared_ptr<names::FrameNamer> namer_;
  uint64_t frameless_table_;
  std::vector<Range> shared_;  // opcache's
  Range heap_;
  std::unordered_map<uint64_t, std::shared_ptr<Function>> functions_;
  std::unordered_map<uint32_t, std::shared_ptr<Function>> frameless_, inclusions_;  // by Op::extended
  std::vector<Range> sources_;
};

}  // namespace hotprobe::php
