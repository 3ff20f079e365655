#include "cli/commands/server_parts.h"

#include "server/clickhouse/open.h"
#include "server/sqlite/open.h"

namespace hotprobe::embedded {
std::string_view server_page();
std::string_view server_script();
std::string_view server_styles();
}  // namespace hotprobe::embedded

namespace hotprobe::cli {

Result<std::unique_ptr<server::Store>> open_store(const std::string& store, const std::string& data_folder) {
  if (store == "sqlite") return server::sqlite::open(data_folder);
  if (server::clickhouse::is_address(store)) return server::clickhouse::open(store);
  return fail_usage("--store must be sqlite, or a URL that begins with clickhouse://");
}

std::vector<server::Asset> page_assets() {
  return {{"/", "text/html; charset=utf-8", embedded::server_page()},
          {"/server.js", "text/javascript; charset=utf-8", embedded::server_script()},
          {"/server.css", "text/css; charset=utf-8", embedded::server_styles()}};
}

}  // namespace hotprobe::cli
