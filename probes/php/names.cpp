#include "names.h"

namespace hotprobe::extension {
namespace {

// Code outside any function has no name of its own.
std::string_view function_name(const zend_function* function) {
  if (function->common.function_name != nullptr) return view(function->common.function_name);
  return function->type == ZEND_EVAL_CODE ? "{eval}" : "{main}";
}

std::string_view class_name(const zend_function* function) {
  return function->common.function_name != nullptr ? name_of(function->common.scope) : "";
}

uint16_t sensitive_arguments([[maybe_unused]] const zend_function* function) {
  uint16_t mask = 0;
#if PHP_VERSION_ID >= 80000
  static_assert(wire::kMaxArguments <= 16);
  if (function->common.attributes == nullptr) return 0;
  const uint32_t declared = function->common.num_args;
  for (uint32_t index = 0; index < wire::kMaxArguments; ++index) {
    // A variadic parameter comes after the declared ones, and stands for all the rest.
    if (zend_get_parameter_attribute_str(function->common.attributes, ZEND_STRL("sensitiveparameter"),
                                         index < declared ? index : declared) != nullptr) {
      mask |= 1U << index;
    }
  }
#endif
  return mask;
}

}  // namespace

bool Names::is_selected(const zend_function* function, std::string_view filter) {
  // `new` calls a nameless internal function when the class has no constructor.
  if (!is_user_code(function) && function->common.function_name == nullptr) return false;
  return filter.empty() || wire::selects_call(filter, class_name(function), function_name(function));
}

void Names::announce(KnownFunction& known, const zend_function* function) {
  known.announced = true;
  known.hidden_arguments = sensitive_arguments(function);
  char* out = put(channel.cursor(), wire::Definition{{}, static_cast<uint32_t>(&known - functions_)});
  out = put_text(put_text(out, class_name(function)), function_name(function));
  out = put_text(out, is_user_code(function) ? view(function->op_array.filename) : "");
  channel.commit(wire::Type::function, 0, out);
}

void Names::announce(uint16_t slot, const zend_string* file) {
  files_[slot] = {file, generation_};
  channel.commit(wire::Type::file, 0,
                 put_text(put(channel.cursor(), wire::Definition{{}, slot}), view(file)));
}

}  // namespace hotprobe::extension
