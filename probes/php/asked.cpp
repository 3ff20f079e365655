#include "asked.h"

#include <dlfcn.h>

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

}  // namespace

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
