// Blade, Twig, Smarty and Latte compile a template to a PHP file. Its name, and those of its classes and
// functions, hold a hash that changes with the release folder; but its text tells the source.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::php::names {

// How much of each end of a file template_source() needs.
constexpr size_t kTemplateEndBytes = 4096;

// By its name alone, so that no other file need be opened.
bool may_be_compiled_template(std::string_view path);

// The path of the template, or its name if it has none. Empty if this is not a compiled template.
std::string template_source(std::string_view head, std::string_view tail);

bool is_template_class(std::string_view name);

// Without the hash that Smarty adds. Empty for the function that holds the whole template.
std::string_view template_function(std::string_view name);

}  // namespace hotprobe::php::names
