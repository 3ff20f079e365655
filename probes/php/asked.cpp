#include "asked.h"

#include <dlfcn.h>

#include "wire/php_prepared.h"

namespace hotprobe::extension {
namespace {

std::string_view text_of(const zval* value) {
  if (Z_TYPE_P(value) == IS_REFERENCE) value = Z_REFVAL_P(value);
  return Z_TYPE_P(value) == IS_STRING ? view(Z_STR_P(value)) : "";
}

// PHP's own record begins with libcurl's handle.
void* curl_handle_of(const zval* value) {
#if PHP_VERSION_ID >= 80000
  if (Z_TYPE_P(value) != IS_OBJECT || view(Z_OBJCE_P(value)->name) != "CurlHandle") return nullptr;
  return *reinterpret_cast<void**>(reinterpret_cast<char*>(Z_OBJ_P(value)) - Z_OBJ_HT_P(value)->offset);
#else
  if (Z_TYPE_P(value) != IS_RESOURCE || Z_RES_VAL_P(value) == nullptr ||
      view(zend_rsrc_list_get_rsrc_type(Z_RES_P(value))) != "curl")
    return nullptr;
  return *static_cast<void**>(Z_RES_VAL_P(value));
#endif
}

std::string_view url_of_curl(const zval* value) {
  constexpr int kEffectiveUrl = 0x100001;
  const auto get_info = reinterpret_cast<int (*)(void*, int, ...)>(dlsym(RTLD_DEFAULT, "curl_easy_getinfo"));
  void* handle = get_info != nullptr ? curl_handle_of(value) : nullptr;
  const char* url = nullptr;
  return handle != nullptr && get_info(handle, kEffectiveUrl, &url) == 0 ? view(url) : "";
}

namespace opcode = wire::opcode;
static_assert(sizeof(wire::Instruction) == sizeof(zend_op) && opcode::kConstant == IS_CONST &&
              opcode::kVariable == IS_CV && opcode::kConcat == ZEND_CONCAT && opcode::kJump == ZEND_JMP &&
              opcode::kFetchItem == ZEND_FE_FETCH_R && opcode::kInitMethodCall == ZEND_INIT_METHOD_CALL &&
              opcode::begins_call(ZEND_NEW) && opcode::begins_call(ZEND_INIT_NS_FCALL_BY_NAME) &&
              opcode::sends(ZEND_SEND_VAL_EX) && opcode::sends(ZEND_SEND_VAR_EX) &&
              opcode::calls(ZEND_DO_ICALL) && opcode::assigns(ZEND_ASSIGN) &&
              opcode::assigns(ZEND_ASSIGN_REF) && opcode::branches(ZEND_COALESCE));

struct CallingFrame {
  zend_execute_data* frame;
  const zend_object* statement;
  std::string_view name;
  const wire::Instruction* ops = reinterpret_cast<const wire::Instruction*>(frame->func->op_array.opcodes);
  size_t count = frame->func->op_array.last;
  size_t current = frame->opline - frame->func->op_array.opcodes;

  std::string_view text(size_t index, uint8_t kind, uint32_t at) const {
    if (kind == IS_CV) return text_of(ZEND_CALL_VAR(frame, at));
    const char* constant = reinterpret_cast<const char*>(ops + index) + static_cast<int32_t>(at);
    return kind == IS_CONST ? text_of(reinterpret_cast<const zval*>(constant)) : "";
  }
  bool holds(uint32_t at) const {
    return EX_VAR_TO_NUM(at) >= frame->func->op_array.num_args && statement != nullptr &&
           object_in(ZEND_CALL_VAR(frame, at)) == statement;
  }
  static const zend_object* object_in(const zval* value) {
    if (Z_TYPE_P(value) == IS_REFERENCE) value = Z_REFVAL_P(value);
    return Z_TYPE_P(value) == IS_OBJECT ? Z_OBJ_P(value) : nullptr;
  }
};

}  // namespace

std::string_view prepared_text(zend_execute_data* frame, std::string_view name) {
  const bool takes_it = Z_TYPE(frame->This) != IS_OBJECT && ZEND_CALL_NUM_ARGS(frame) > 0;
  const zend_object* statement = CallingFrame::object_in(takes_it ? ZEND_CALL_ARG(frame, 1) : &frame->This);
  for (int searched = 0; searched < wire::kMaxSearchedFrames && frame->prev_execute_data != nullptr;
       ++searched) {
    frame = frame->prev_execute_data;
    if (frame->func == nullptr || !ZEND_USER_CODE(frame->func->type)) continue;
    const CallingFrame calling{frame, statement, name};
    if (calling.count > wire::kMaxSearchedInstructions || calling.current >= calling.count) continue;
    if (const std::string_view text = wire::PreparedSearch(calling).find(); !text.empty()) return text;
  }
  return "";
}

std::string_view asked_by(zend_execute_data* frame, wire::Asker asker) {
  const uint32_t passed = ZEND_CALL_NUM_ARGS(frame);
  if (asker.ask == wire::Ask::prepared && Z_TYPE(frame->This) == IS_OBJECT &&
      Z_OBJCE(frame->This)->default_properties_count > 0)
    return text_of(OBJ_PROP_NUM(Z_OBJ(frame->This), 0));  // queryString
  if (asker.ask == wire::Ask::curl && passed > 0) return url_of_curl(ZEND_CALL_ARG(frame, 1));
  if (asker.ask == wire::Ask::url && passed > 0) {
    const std::string_view name = text_of(ZEND_CALL_ARG(frame, 1));
    return name.find("://") != std::string_view::npos ? name : "";
  }
  for (uint32_t number = asker.arguments < passed ? asker.arguments : passed; number > 0; --number) {
    if (const std::string_view text = text_of(ZEND_CALL_ARG(frame, number)); !text.empty()) return text;
  }
  return "";
}

}  // namespace hotprobe::extension
