// Reads the PHP stack of a thread that keeps running: in bulk, and then checks that it is one that can exist.
#pragma once

#include "php/functions.h"
#include "php/heap_usage.h"
#include "php/request.h"

namespace hotprobe::php {

constexpr size_t kMaxDepth = 1024;

struct Call {
  std::shared_ptr<Function> function;
  uint32_t line = 0;
  uint64_t frame = 0;           // the address of its zend_execute_data; 0 if it has none
  bool entered_from_c = false;  // the interpreter's loop was started anew for it
};

struct Stack {
  enum class State : uint8_t {
    idle,      // no request
    whole,     // no calls: a request is being set up or torn down
    too_deep,  // the outermost calls are missing
    changing,  // the innermost calls are missing, because they changed under every attempt
    unreadable,
  };
  State state = State::unreadable;
  std::vector<Call> calls;  // root first
  Endpoint endpoint;
  // These were read together with it.
  uint64_t request_mark = 0;
  std::optional<runtime::HeapUsage> memory;
};

// One thread that runs PHP, and what is remembered about it between looks.
struct Interpreter {
  Globals globals;
  Range stack_window;
  std::vector<Range> request_ranges;
  uint64_t mark_address = 0;  // of a word that differs from request to request
  std::optional<HeapPlace> heap;
};

class StackReader {
 public:
  StackReader(const Layout& layout, FunctionCache functions, bool serves_requests)
      : layout_(layout), functions_(std::move(functions)), serves_requests_(serves_requests) {}

  // For another thread of ours: it shares nothing that reading changes.
  StackReader anew() const { return {layout_, functions_.emptied(), serves_requests_}; }

  // Whether it is in a request; cheaper than read(). Nothing if its memory cannot be read.
  std::optional<bool> is_active(Memory& memory, const Interpreter& interpreter) const;

  // Valid until the next call.
  const Stack& read(Memory& memory, Interpreter& interpreter, int64_t now_ns);

  const Layout& layout() const { return layout_; }

 private:
  struct RawFrame {
    uint64_t address, function, opline;
    bool is_top;
    bool is_blank;  // nothing but its function was ever set
  };
  std::string_view begin_look(Memory& memory, const Interpreter& interpreter);
  Endpoint endpoint_of(Interpreter& interpreter);
  Stack::State attempt(Memory& memory, Interpreter& interpreter, int64_t now_ns);
  Range window_for(std::string_view executor) const;
  std::string_view frame_bytes(uint64_t address);
  void add_frame(uint64_t address, std::string_view bytes);
  Stack::State follow_chain(uint64_t address);
  bool add_delegating_generators(uint64_t placeholder, std::string_view bytes);
  bool fetch_functions(Memory& memory, const Interpreter& interpreter, int64_t now_ns);
  Stack::State resolve(uint64_t executor, bool has_root, int64_t now_ns);
  uint32_t line_of(Function& function, const RawFrame& frame, uint64_t executor);
  void add_call_without_frame(const RawFrame& caller, const Function::Op& op, const Function* callee,
                              int64_t now_ns);
  bool can_call(uint8_t opcode, const Function& callee) const;

  const Layout& layout_;
  FunctionCache functions_;
  bool serves_requests_;
  Snapshot snapshot_;
  std::vector<Range> ranges_;
  std::vector<RawFrame> chain_;  // leaf first
  std::string leaf_copy_;        // the innermost frame with its variables
  Stack stack_;
  Stack best_partial_;
};

}  // namespace hotprobe::php
