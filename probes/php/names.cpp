#include "names.h"

namespace hotprobe::extension {
namespace {

class Text {
 public:
  Text& operator<<(std::string_view part) {
    part = wire::first(part, sizeof bytes_ - size_);
    memcpy(bytes_ + size_, part.data(), part.size());
    size_ += part.size();
    return *this;
  }
  Text& operator<<(uint32_t number) {
    char digits[16];
    snprintf(digits, sizeof digits, "%u", number);
    return *this << digits;
  }
  std::string_view view() const { return {bytes_, size_}; }

 private:
  char bytes_[wire::kMaxNameBytes] = {};
  size_t size_ = 0;
};

bool is_top_level(const zend_function* function) {
  return function->common.function_name == nullptr;
}

// It is asked as the function begins.
bool is_main(const zend_function* function) {
  const zend_execute_data* frame = EG(current_execute_data);
  return is_top_level(function) && frame != nullptr && frame->func == function &&
         frame->prev_execute_data == nullptr;
}

bool is_closure(const zend_function* function) {
  return is_user_code(function) &&
         view(function->common.function_name).find("{closure") != std::string_view::npos;
}

const zend_class_entry* class_of(const zend_function* function) {
  return is_top_level(function) ? nullptr : function->common.scope;
}

bool is_anonymous(const zend_class_entry* type) {
  return type != nullptr && type->type == ZEND_USER_CLASS && (type->ce_flags & ZEND_ACC_ANON_CLASS) != 0;
}

// The reader makes the rest of the name from these two and the file: see php/names/frame_namer.h.
Text function_text(const zend_function* function) {
  if (is_closure(function)) return Text() << "{closure:" << function->op_array.line_start << "}";
  return Text() << (is_main(function) ? "{main}" : view(function->common.function_name));
}

Text class_text(const zend_class_entry* type) {
  static constexpr char kNul = '\0';
  Text text;
  text << name_of(type);
  if (is_anonymous(type))
    text << std::string_view(&kNul, 1) << view(type->info.user.filename) << ":" << type->info.user.line_start;
  return text;
}

// Only the reader knows in which folder the application begins, so every end of the path is tried.
template <typename Matches>
bool matches_any_end(const zend_string* file, Matches matches) {
  for (std::string_view end = view(file);; end = wire::after(end, end.find('/') + 1)) {
    if (matches(end)) return true;
    if (end.find('/') == std::string_view::npos) return false;
  }
}

bool selects_function(std::string_view filter, std::string_view class_name, const zend_function* function) {
  const auto selects = [&](std::string_view name) { return wire::selects_call(filter, class_name, name); };
  const auto mentions = [&](std::string_view text) { return filter.find(text) != std::string_view::npos; };
  const zend_op_array& code = function->op_array;
  if (is_closure(function)) {
    return selects("{closure}") ||
           (mentions("{closure:") && matches_any_end(code.filename, [&](std::string_view file) {
              return selects((Text() << "{closure:" << file << ":" << code.line_start << "}").view());
            }));
  }
  if (!is_top_level(function)) return selects(view(function->common.function_name));
  if (is_main(function)) return selects("{main}");
  if (function->type == ZEND_EVAL_CODE) return selects("{eval}");
  return selects("{file}") ||
         (mentions("{file:") && matches_any_end(code.filename, [&](std::string_view file) {
            return selects((Text() << "{file:" << file << "}").view());
          }));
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
  const zend_class_entry* type = class_of(function);
  if (filter.empty() || selects_function(filter, name_of(type), function)) return true;
  return is_anonymous(type) && filter.find("@anonymous:") != std::string_view::npos &&
         matches_any_end(type->info.user.filename, [&](std::string_view file) {
           Text name;
           name << name_of(type) << ":" << file << ":" << type->info.user.line_start;
           return selects_function(filter, name.view(), function);
         });
}

void Names::announce(KnownFunction& known, const zend_function* function) {
  known.announced = true;
  if (!is_user_code(function))
    known.asker = wire::asker_of(name_of(function->common.scope), view(function->common.function_name));
  known.hidden_arguments = sensitive_arguments(function);
  char* out = put(channel.cursor(), wire::Definition{{}, static_cast<uint32_t>(&known - functions_)});
  out = put_text(put_text(out, class_text(class_of(function)).view()), function_text(function).view());
  out = put_text(out, is_user_code(function) ? view(function->op_array.filename) : "");
  channel.commit(wire::Type::function, 0, out);
}

void Names::announce(uint16_t slot, const zend_string* file) {
  files_[slot] = {file, generation_};
  channel.commit(wire::Type::file, 0,
                 put_text(put(channel.cursor(), wire::Definition{{}, slot}), view(file)));
}

}  // namespace hotprobe::extension
