#include "monitor.h"

#include "asked.h"
#include "clock.h"
#include "names.h"
#include "secrets.h"
#include "values.h"

namespace hotprobe::extension::monitor {
namespace {

using wire::Outcome;
using wire::Type;

// The rest is for the exits, and for the secrets of the calls that are open.
constexpr uint64_t kRoomToEnter = kReserveBytes;
static_assert(kRoomToEnter >= 2 * kRoomToEnd);

struct Call {
  zend_execute_data* frame;
  const void* fiber;
  int64_t start_ns;  // 0 if nobody needs its time
  int64_t callees_ns;
  uint16_t callee_depth;  // counts only selected calls
  bool written;
};

HOTPROBE_PER_THREAD Call stack[wire::kMaxDepth + 1];  // the first stands for whatever was running before
HOTPROBE_PER_THREAD Call* top = stack;
HOTPROBE_PER_THREAD const void* current_fiber = nullptr;
HOTPROBE_PER_THREAD HashTable
    suspended_fibers;  // context address to a null-terminated list of its open frames

HOTPROBE_PER_THREAD Clock call_clock;
HOTPROBE_PER_THREAD wire::Settings settings;
HOTPROBE_PER_THREAD std::string_view filter;
HOTPROBE_PER_THREAD bool dropping = false;
HOTPROBE_PER_THREAD bool request_written = false;
HOTPROBE_PER_THREAD bool too_deep = false;
HOTPROBE_PER_THREAD uint64_t last_session = 0;

int64_t now_ns() {
  return call_clock.now_ns();
}

void increment(uint64_t& counter) {
  wire::store(counter, counter + 1);
}

[[gnu::noinline]] bool recover_or_drop() {
  wire::Header& header = *channel.header();
  // Wait for much room: long whole stretches tell more than scattered calls.
  if (request_written && dropping && channel.has_room(kRoomToEnter + channel.room_bytes() / 2)) {
    channel.commit(Type::gap, 0, put(channel.cursor(), wire::Gap{{}, 0, header.dropped_calls}));
    dropping = false;
    return true;
  }
  dropping = true;
  increment(header.dropped_calls);
  // Also without the watcher, a reader that died must not leave tracing on.
  if (header.dropped_calls % 65536 == 0 && wire::live_session(header) == 0) request_interrupt();
  return false;
}

[[gnu::noinline]] void write_asked(zend_execute_data* frame, wire::Asker asker) {
  const std::string_view asked = asked_by(frame, asker);
  const std::string_view prepared = asker.ask == wire::Ask::executed ? prepared_text(frame, asked) : "";
  const std::string_view text = wire::first(prepared.empty() ? asked : prepared, wire::kMaxAskedBytes);
  if (text.empty()) return;
  char* out = put(put(channel.cursor(), wire::Record{}), static_cast<uint16_t>(text.size()));
  memcpy(out, text.data(), text.size());
  channel.commit(Type::asked, prepared.empty() ? 0 : 1, out + text.size());
}

void write_enter(Call& call, KnownFunction& known, uint16_t depth, bool resumed) {
  zend_execute_data* frame = call.frame;
  const bool with_arguments = settings.with_values != 0 && frame->func->common.function_name != nullptr;
  const bool is_new = !known.announced;
  const uint16_t function = names.slot_of(known, frame->func);
  if (UNEXPECTED(is_new) && with_arguments) secrets::announce_parameters(function, frame->func);
  for (uint32_t index = 0; with_arguments && !resumed && index < shown_arguments(frame); ++index)
    secrets::report_entries(argument_of(frame, index));
  uint16_t file = wire::kNoFile;
  uint32_t line = 0;
  const zend_execute_data* caller = frame->prev_execute_data;
  while (caller != nullptr && !is_user_code(caller->func)) caller = caller->prev_execute_data;
  if (caller != nullptr) {
    const zend_op_array& code = caller->func->op_array;
    file = names.slot_of(code.filename);
    // While an exception unwinds, and in JIT-compiled code, it can point elsewhere.
    if (caller->opline >= code.opcodes && caller->opline < code.opcodes + code.last)
      line = caller->opline->lineno;
  }
  if (UNEXPECTED(known.asker.ask != wire::Ask::nothing) && known.asker.runs && !resumed)
    write_asked(frame, known.asker);

  char* start = channel.cursor();
  char* values = start + sizeof(wire::Enter);
  char* end = values;
  if (with_arguments && !resumed)
    end = put_arguments(values, frame, secrets::any_lost ? UINT32_MAX : known.hidden_arguments);
  call.start_ns = now_ns();
  call.written = true;
  *reinterpret_cast<wire::Enter*>(start) = {
      {}, function, file, line, depth, static_cast<uint16_t>(end - values), call.start_ns};
  channel.commit(Type::enter, resumed ? 1 : 0, end);
}

bool is_exit([[maybe_unused]] zend_object* exception) {
#if PHP_VERSION_ID >= 80100
  if (zend_is_graceful_exit(exception)) return true;
#endif
#if PHP_VERSION_ID >= 80000
  if (zend_is_unwind_exit(exception)) return true;
#endif
  return false;
}

void pop(Outcome outcome, const zval* result) {
  const Call& call = *top--;
  too_deep = false;
  if (call.start_ns == 0) return;
  const int64_t time_ns = now_ns();
  top->callees_ns += time_ns - call.start_ns;
  if (!call.written) return;
  const bool with_result = settings.with_values != 0 && result != nullptr && EG(exception) == nullptr;
  if (with_result) secrets::report_entries(result);

  char* start = channel.cursor();
  char* values = start + sizeof(wire::Exit);
  char* end = values;
  if (UNEXPECTED(EG(exception) != nullptr) && (outcome == Outcome::returned || outcome == Outcome::yielded)) {
    outcome = is_exit(EG(exception)) ? Outcome::exited : Outcome::threw;
    if (outcome == Outcome::threw)
      end = put_exception(values, EG(exception), settings.with_values != 0 && !secrets::any_lost);
  } else if (with_result && !Z_ISUNDEF_P(result)) {
    end = secrets::any_lost ? put(values, wire::Tag::hidden) : put_value(values, result);
  }
  *reinterpret_cast<wire::Exit*>(start) = {
      {}, static_cast<uint32_t>(end - values), time_ns, time_ns - call.start_ns - call.callees_ns};
  channel.commit(Type::exit, static_cast<uint8_t>(outcome), end);
}

[[gnu::noinline]] void pop_down_to(const Call* kept, Outcome outcome) {
  while (top > kept) pop(outcome, nullptr);
}

// A shutdown function, say: a fatal error or PHP 7's exit() has jumped out of whatever is still open.
bool is_outermost(const zend_execute_data* frame) {
  const zend_execute_data* caller = frame->prev_execute_data;
  return caller == nullptr || (caller->func == nullptr && caller->prev_execute_data == nullptr);
}

// Without the query string, which may hold secrets.
std::string_view request_path() {
  // FPM's request_uri is only the script's name.
  const bool ask = sapi_module.getenv != nullptr && SG(server_context) != nullptr;
  char name[] = "REQUEST_URI";
  const char* uri = ask ? sapi_module.getenv(name, sizeof name - 1) : nullptr;
  const std::string_view text = view(uri != nullptr ? uri : SG(request_info).request_uri);
  return wire::first(text, text.find('?'));
}

void forget_calls() {
  if (active) zend_hash_destroy(&suspended_fibers);
  active = false;
  top = stack;
}

}  // namespace

void start(uint64_t session, bool mid_request) {
  settings = channel.header()->settings;
  filter = {settings.filter, strnlen(settings.filter, sizeof settings.filter)};
  const std::string_view path = request_path();
  if (!wire::selects_url(filter, path)) return;

  active = true;
  names.forget();
  secrets::forget();
  // A fork keeps the values of its parent.
  if (!mid_request || session != last_session) secrets::any_lost = false;
  last_session = session;
  zend_hash_init(&suspended_fibers, 0, nullptr, [](zval* frames) { free(Z_PTR_P(frames)); }, true);
#if PHP_VERSION_ID >= 80100
  current_fiber = EG(current_fiber_context);
#endif
  // Calls without their request would be misread, so they are then dropped with it.
  request_written = channel.has_room(kRoomToEnd);
  if (!request_written) {
    dropping = true;
    return;
  }
  char* out =
      put(channel.cursor(), wire::RequestBegin{{}, 0, session, now_ns(), wire::now_ns(CLOCK_REALTIME)});
  out = put_text(put_text(out, view(SG(request_info).request_method)), path);
  channel.commit(Type::request_begin, mid_request ? 1 : 0,
                 put_text(out, view(SG(request_info).path_translated)));
  if (mid_request && settings.with_values != 0) secrets::report_running_calls();
}

void stop(bool mid_request) {
  if (!active) return;
  pop_down_to(stack, mid_request ? Outcome::unseen : Outcome::exited);
  if (request_written) {
    const auto status = static_cast<uint32_t>(SG(sapi_headers).http_response_code);
    channel.commit(Type::request_end, mid_request ? 1 : 0,
                   put(channel.cursor(), wire::RequestEnd{{}, status, now_ns()}));
  }
  forget_calls();
}

void abandon_after_fork() {
  forget_calls();
  dropping = false;
}

bool enter(zend_execute_data* frame, bool resumed) {
  if (UNEXPECTED(is_outermost(frame))) pop_down_to(stack, Outcome::exited);
  if (UNEXPECTED(top == stack + wire::kMaxDepth)) {
    count_deep_stack();
    return false;
  }
  if (settings.with_values != 0 && request_written && !resumed) secrets::report_arguments(frame);
  const uint16_t depth = top->callee_depth;
  const bool caller_written = top->written;
  Call& call = *++top;
  call = {frame, current_fiber, 0, 0, depth, false};

  if (depth < settings.max_depth) {
    KnownFunction& known = names.find(frame->func, filter);
    if (known.selected) {
      ++call.callee_depth;
      if (EXPECTED(!dropping && channel.has_room(kRoomToEnter)) || recover_or_drop()) {
        write_enter(call, known, depth, resumed);
        return settings.with_values != 0;
      }
    }
  }
  // The caller's self time must not depend on what is shown.
  if (caller_written) call.start_ns = now_ns();
  return false;
}

void leave(const zend_execute_data* frame, Outcome outcome, const zval* result) {
  if (UNEXPECTED(top->frame != frame)) {
    if (top == stack + wire::kMaxDepth) return;  // it lay deeper still
    const Call* call = top;
    while (call > stack && call->frame != frame) --call;
    if (call == stack) return;  // it began before the tracing did
    pop_down_to(call, Outcome::unseen);
  }
  pop(outcome, result);
}

void count_deep_stack() {
  if (!too_deep) increment(channel.header()->deep_stacks);
  too_deep = true;
}

#if PHP_VERSION_ID >= 80100
// A fiber's calls end when it is suspended and begin again when it is resumed, as a generator's do. So they
// always nest in the call that runs the fiber.
void switch_fiber(zend_fiber_context* from, zend_fiber_context* to) {
  if (from->kind == zend_ce_fiber && zend_fiber_from_context(from)->caller == nullptr) {
    const Call* below = top;
    while (below > stack && below->fiber == from) --below;
    const size_t count = top - below;
    if (auto* frames = static_cast<void**>(calloc(count + 1, sizeof(void*))); frames != nullptr) {
      for (size_t index = 0; index < count; ++index) frames[index] = below[index + 1].frame;
      zend_hash_index_update_ptr(&suspended_fibers, reinterpret_cast<uintptr_t>(from), frames);
    }
    pop_down_to(below, Outcome::suspended);
  }
  current_fiber = to;
  const auto key = reinterpret_cast<uintptr_t>(to);
  if (auto* frames = static_cast<void**>(zend_hash_index_find_ptr(&suspended_fibers, key));
      frames != nullptr) {
    // A new fiber can have the address of one that was never finished.
    for (; *frames != nullptr && to->status == ZEND_FIBER_STATUS_SUSPENDED; ++frames)
      enter(static_cast<zend_execute_data*>(*frames), true);
    zend_hash_index_del(&suspended_fibers, key);
  }
}
#endif

}  // namespace hotprobe::extension::monitor
