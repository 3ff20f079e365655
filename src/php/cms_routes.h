// What stands for a route in WordPress and MediaWiki. Each is empty in another application, and until this
// one has decided.
#pragma once

#include "php/values.h"

namespace hotprobe::php {

// "/wp/v2/posts/{id}", from "/wp/v2/posts/(?P<id>[\d]+)".
std::string template_of_pattern(std::string_view pattern);

// Its rewrite rule, spelt with the names of the values that it takes: "/{year}/{name}/". Else the route of
// the REST API, or the action of an AJAX call.
std::string wordpress_route(const Stack& stack, std::string_view path, Snapshot& snapshot,
                            const Layout& layout, const Globals& globals);

// "/index.php?action=edit", "/index.php?title=Special:Search" or "/api.php?action=query".
std::string mediawiki_route(const Stack& stack, Snapshot& snapshot, const Layout& layout);

}  // namespace hotprobe::php
