#include "execute_hooks.h"

#include "monitor.h"
#include "unused_result.h"

namespace hotprobe::extension::execute_hooks {
namespace {

using wire::Outcome;

// One place in a chain of hooks. If another extension has hooked on top of ours, ours stays and passes calls
// on.
template <typename Function>
struct Link {
  Function next = nullptr;
  bool linked = false;

  void set(bool wanted, Function& head, Function ours, Function original) {
    if (head == original) linked = false;  // an extension below ours has restored what it found
    if (wanted && !linked && head != ours) {
      next = head;
      head = ours;
      linked = true;
    } else if (!wanted && head == ours) {
      head = next;
      linked = false;
    }
  }
};

Link<decltype(zend_execute_ex)> user_link;
Link<decltype(zend_execute_internal)> internal_link;
uint32_t compiling = 0;
bool starting_up = true;  // preloading stays hooked throughout
uint32_t nesting = 0;
uint32_t nesting_limit = wire::kMaxDepth;

void run_generator(zend_execute_data* frame) {
  auto* generator = reinterpret_cast<zend_generator*>(frame->return_value);
  monitor::enter(frame, true);
  user_link.next(frame);
  const bool finished = generator->execute_data == nullptr;
  monitor::leave(frame, finished ? Outcome::returned : Outcome::yielded,
                 finished ? &generator->retval : &generator->value);
}

void run_function(zend_execute_data* frame) {
  zval lent;
  ZVAL_UNDEF(&lent);
  if (monitor::enter(frame, false) && frame->return_value == nullptr && can_keep_unused_result(frame))
    frame->return_value = &lent;
  const zval* result = frame->return_value;
  user_link.next(frame);
  monitor::leave(frame, Outcome::returned, result);
  if (Z_REFCOUNTED(lent)) zval_ptr_dtor(&lent);
}

[[gnu::noinline]] void run_traced(zend_execute_data* frame) {
  const uint32_t outer = nesting++;
  // Past the limit the interpreter recurses on its own heap again.
  if (UNEXPECTED(nesting >= nesting_limit)) {
    update();
    monitor::count_deep_stack();
  }
  if (UNEXPECTED(is_generator_frame(frame))) {
    run_generator(frame);
  } else {
    run_function(frame);
  }
  const bool was_at_limit = nesting >= nesting_limit;
  nesting = outer;
  if (UNEXPECTED(was_at_limit)) update();
}

void on_user_code(zend_execute_data* frame) {
  // An error handler or a stream wrapper runs inside the compiler, and must not recurse on the C stack for
  // that.
  if (UNEXPECTED(compiling > 0 && !starting_up)) {
    const uint32_t outer = compiling;
    compiling = 0;
    update();
    on_user_code(frame);
    compiling = outer;
    return update();
  }
  // A trampoline comes here again as __call().
  if (!monitor::active || nesting >= nesting_limit || is_trampoline(frame->func))
    return user_link.next(frame);
  run_traced(frame);
}

void on_internal_function(zend_execute_data* frame, zval* result) {
  const auto run = internal_link.next != nullptr ? internal_link.next : execute_internal;
  if (!monitor::active || nesting >= nesting_limit || is_trampoline(frame->func)) return run(frame, result);
  monitor::enter(frame, false);
  run(frame, result);
  monitor::leave(frame, Outcome::returned, result);
}

}  // namespace

void update() {
  const bool wanted = compiling > 0 || (monitor::active && nesting < nesting_limit);
  user_link.set(wanted, zend_execute_ex, on_user_code, execute_ex);
  internal_link.set(wanted, zend_execute_internal, on_internal_function, nullptr);
}

void begin_compiling() {
  ++compiling;
  update();
}

void end_compiling() {
  if (compiling > 0) --compiling;
  update();
}

void begin_request() {
  starting_up = false;
  compiling = 0;
  exchange_nesting(0, wire::kMaxDepth);
}

uint32_t exchange_nesting(uint32_t new_nesting, uint32_t limit) {
  const uint32_t before = nesting;
  nesting = new_nesting;
  nesting_limit = limit;
  update();
  return before;
}

}  // namespace hotprobe::extension::execute_hooks
