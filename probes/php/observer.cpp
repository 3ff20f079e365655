#include "observer.h"

#include "monitor.h"

namespace hotprobe::extension::observer {

#if PHP_VERSION_ID >= 80200
namespace {

void on_begin(zend_execute_data* frame) {
  if (!monitor::active) return;
  // The call that makes a generator is not observed, so its first run stands for it.
  monitor::enter(frame, is_generator_frame(frame) && frame->opline[-1].opcode != ZEND_GENERATOR_CREATE);
}

void on_end(zend_execute_data* frame, zval* result) {
  if (!monitor::active) return;
  auto outcome = wire::Outcome::returned;
  if (UNEXPECTED(is_generator_frame(frame)) &&
      Z_ISUNDEF(reinterpret_cast<zend_generator*>(frame->return_value)->retval)) {
    outcome = wire::Outcome::yielded;
  } else if (UNEXPECTED(result == nullptr && EG(exception) == nullptr)) {
    outcome = wire::Outcome::exited;  // a fatal error
  }
  monitor::leave(frame, outcome, result);
}

zend_observer_fcall_handlers on_first_call(zend_execute_data* /*frame*/) {
  if (!monitor::active) return {nullptr, nullptr};
  return {on_begin, on_end};
}

bool has_been_called(zend_function* function) {
  if (is_trampoline(function) || ZEND_MAP_PTR(function->common.run_time_cache) == nullptr) return false;
  auto* cache = static_cast<void**>(RUN_TIME_CACHE(&function->common));
#if PHP_VERSION_ID >= 80400
  return cache != nullptr && cache[ZEND_OBSERVER_HANDLE(function)] != nullptr;
#else
  return cache != nullptr && cache[zend_observer_fcall_op_array_extension] != nullptr;
#endif
}

void update_function(zend_function* function) {
  if (has_been_called(function)) {
    // There is room for ours only once, and several functions can share one list.
#if PHP_VERSION_ID >= 80400
    zend_observer_fcall_begin_handler next = nullptr;
    zend_observer_fcall_end_handler next_end = nullptr;
    zend_observer_remove_begin_handler(function, on_begin, &next);
    zend_observer_remove_end_handler(function, on_end, &next_end);
#else
    zend_observer_remove_begin_handler(function, on_begin);
    zend_observer_remove_end_handler(function, on_end);
#endif
    if (monitor::active) {
      zend_observer_add_begin_handler(function, on_begin);
      zend_observer_add_end_handler(function, on_end);
    }
  }
  if (!is_user_code(function) || is_trampoline(function)) return;
  for (uint32_t index = 0; index < function->op_array.num_dynamic_func_defs; ++index)
    update_function(reinterpret_cast<zend_function*>(function->op_array.dynamic_func_defs[index]));
}

template <typename T, typename Visit>
void for_each(HashTable* table, Visit visit) {
  void* entry = nullptr;
  ZEND_HASH_FOREACH_PTR(table, entry) {
    visit(static_cast<T*>(entry));
  }
  ZEND_HASH_FOREACH_END();
}

void update_class(zend_class_entry* type) {
  if ((type->ce_flags & ZEND_ACC_LINKED) == 0) return;
  for_each<zend_function>(&type->function_table, update_function);
#if PHP_VERSION_ID >= 80400
  for_each<zend_property_info>(&type->properties_info, [](const zend_property_info* property) {
    for (int kind = 0; property->hooks != nullptr && kind < ZEND_PROPERTY_HOOK_COUNT; ++kind) {
      if (property->hooks[kind] != nullptr) update_function(property->hooks[kind]);
    }
  });
#endif
}

}  // namespace

void install() {
  zend_observer_fcall_register(on_first_call);
}

void update() {
  for_each<zend_function>(EG(function_table), update_function);
  for_each<zend_class_entry>(EG(class_table), update_class);
  const zend_objects_store& objects = EG(objects_store);
  for (uint32_t handle = 1; handle < objects.top; ++handle) {
    zend_object* object = objects.object_buckets[handle];
    if (IS_OBJ_VALID(object) && object->ce == zend_ce_closure &&
        (OBJ_FLAGS(object) & IS_OBJ_FREE_CALLED) == 0)
      update_function(const_cast<zend_function*>(zend_get_closure_method_def(object)));
  }
  // Code outside functions is in no table, and neither are the closures that it declares.
  for (zend_execute_data* frame = EG(current_execute_data); frame != nullptr;
       frame = frame->prev_execute_data) {
    if (is_user_code(frame->func) && frame->func->common.function_name == nullptr)
      update_function(frame->func);
  }
}
#else
void install() {}
void update() {}
#endif

}  // namespace hotprobe::extension::observer
