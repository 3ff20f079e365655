#include "php/names/source_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "php/names/templates.h"

namespace hotprobe::php::names {
namespace {

using profile::Owner;

constexpr size_t kMaxRemembered = 10'000;
constexpr size_t kMaxFolders = 24;
constexpr size_t kMaxListed = 1000;

// The include_path of distributions and of PHP's own images.
constexpr std::array<std::string_view, 6> kSystemFolders{"/usr/share/php",       "/usr/share/pear",
                                                         "/usr/lib/php",         "/usr/local/lib/php",
                                                         "/usr/local/share/php", "/usr/local/share/pear"};

// Both lists are words, relative to the folder in which it is installed.
struct Cms {
  std::string_view markers;  // all must be there
  std::string_view core;     // the starts of paths
};
constexpr std::array kCmses{
    // WordPress. wp-content is the site's. wp-config.php is too, but loads all the rest and would pay for it.
    Cms{"wp-includes/version.php wp-load.php",
        "wp-includes/ wp-admin/ index.php xmlrpc.php wp-activate.php wp-blog-header.php wp-comments-post.php "
        "wp-cron.php wp-links-opml.php wp-load.php wp-login.php wp-mail.php wp-settings.php wp-signup.php "
        "wp-trackback.php wp-config.php"},
    // MediaWiki
    Cms{"includes/WebStart.php includes/Defines.php load.php",
        "includes/ languages/ maintenance/ mw-config/ resources/ api.php autoload.php img_auth.php index.php "
        "load.php opensearch_desc.php rest.php thumb.php thumb_handler.php"},
    // Drupal, from 8 and before it
    Cms{"core/lib/Drupal.php", "core/ autoload.php index.php update.php"},
    Cms{"includes/bootstrap.inc modules/system/system.module",
        "includes/ modules/ themes/ cron.php index.php update.php xmlrpc.php"},
    // Joomla
    Cms{"libraries/src/Version.php administrator/index.php",
        "libraries/src/ libraries/bootstrap.php libraries/loader.php includes/ index.php "
        "administrator/includes/ administrator/index.php"},
    // Magento 1
    Cms{"app/Mage.php app/code/core",
        "app/Mage.php app/code/core/ lib/Mage/ lib/Varien/ lib/Zend/ index.php"},
    // Moodle
    Cms{"lib/moodlelib.php version.php", "lib/ index.php"},
    // Nextcloud
    Cms{"lib/versioncheck.php lib/base.php occ", "core/ lib/ ocs/ cron.php index.php public.php remote.php"},
};

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

std::string_view parent_name(std::string_view folder) {
  return base_name(folder.substr(0, folder.rfind('/')));
}

// PHP resolves the paths of its own files, but a template engine need not.
std::string without_dots(std::string_view path) {
  std::string plain;
  for (const std::string_view part : split(path, '/')) {
    if (part == "..") {
      plain.resize(plain.empty() ? 0 : plain.rfind('/'));
    } else if (!part.empty() && part != ".") {
      plain += fmt::format("/{}", part);
    }
  }
  return plain.empty() ? "/" : plain;
}

std::vector<std::string_view> folders_of(std::string_view path) {
  std::vector<std::string_view> folders;
  for (size_t at = 0; at != std::string_view::npos && folders.size() < kMaxFolders;
       at = path.find('/', at + 1))
    folders.push_back(path.substr(0, at));
  return folders;
}

template <typename Value, typename Find>
Value remembered(std::unordered_map<std::string, Value>& known, const std::string& key, Find find) {
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() >= kMaxRemembered) known.clear();
  return known.emplace(key, find()).first->second;
}

}  // namespace

SourceFile SourceTree::describe(std::string_view path) {
  if (constexpr std::string_view kArchive = "phar://"; path.starts_with(kArchive))
    path.remove_prefix(kArchive.size());
  const std::string key(path);
  return remembered(described_, key, [&] {
    const std::string source = may_be_compiled_template(key) ? read_template_source(key) : "";
    SourceFile file = place(source.empty() ? key : source);
    file.is_template = !source.empty();
    return file;
  });
}

std::string SourceTree::read_template_source(const std::string& path) const {
  if (!files_) return "";
  const auto file = files_->open_file(path);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0) return "";
  const size_t size = std::min<uint64_t>(status.st_size, kTemplateEndBytes);
  return template_source(read_range(file->get(), 0, size).value_or(""),
                         read_range(file->get(), status.st_size - size, size).value_or(""));
}

SourceFile SourceTree::place(std::string_view given) {
  // Such as "Command line code", or the library that Swoole carries in its binary.
  if (!given.starts_with('/'))
    return {std::string(given), given.starts_with("@swoole") ? Owner::library : Owner::application};
  const std::string path = without_dots(given);
  const std::vector<std::string_view> folders = folders_of(path);
  const auto within = [&](std::string_view folder) { return path.substr(folder.size() + 1); };

  for (const std::string_view folder : folders) {
    if (std::ranges::count(kSystemFolders, folder) > 0) return {within(folder), Owner::library};
  }
  const size_t packages = find_packages(folders);
  const Folders own = Folders(folders).first(packages);
  const bool in_package = packages < folders.size();
  // With no other sign, the file's own folder is the application's; unless it cannot be seen at all.
  const auto application = find_application(own);
  const bool has_place = in_package || has(own.back(), within(own.back()));
  return {within(application.value_or(has_place ? own.back() : "")),
          in_package || is_cms_core(own, path) ? Owner::library : Owner::application};
}

// The index of the outermost folder of packages, which is never the first; or their number.
size_t SourceTree::find_packages(Folders folders) {
  for (size_t at = 1; at < folders.size(); ++at) {
    // Composer's, which may have any name, and PEAR's.
    if (has(folders[at], "composer/installed.json") || has(folders[at], ".registry")) return at;
    if (base_name(folders[at]) != "vendor") continue;
    if (has(folders[at], "autoload.php")) return at;
    // Laravel keeps the application's own versions of a package's views and texts in folders of that name.
    if (is_one_of(parent_name(folders[at]), {"views", "lang", "home"})) continue;
    const auto is_installed = [&](std::string_view folder) { return has(folder, "vendor/autoload.php"); };
    if (std::ranges::none_of(folders.subspan(at), is_installed)) return at;
  }
  return folders.size();
}

// The outermost candidate, because the parts of an application can look like applications too.
std::optional<std::string_view> SourceTree::find_application(Folders folders) {
  const auto project = std::ranges::find_if(folders, [&](std::string_view each) { return is_project(each); });
  const auto release =
      std::ranges::find_if(folders, [](std::string_view each) { return parent_name(each) == "releases"; });
  if (release != folders.end() && (release <= project || is_project(*release))) return *release;
  if (project != folders.end()) return *project;
  const auto code = std::ranges::find_if(folders, [&](std::string_view each) { return holds_code(each); });
  return code == folders.end() ? std::nullopt : std::optional(*code);
}

bool SourceTree::is_cms_core(Folders folders, std::string_view path) {
  for (const std::string_view folder : folders) {
    const std::string_view inside = path.substr(folder.size() + 1);
    const auto starts_path = [&](std::string_view start) { return inside.starts_with(start); };
    const auto is_there = [&](std::string_view marker) { return has(folder, marker); };
    for (const Cms& cms : kCmses) {
      if (std::ranges::any_of(split(cms.core, ' '), starts_path) &&
          std::ranges::all_of(split(cms.markers, ' '), is_there))
        return true;
    }
  }
  return false;
}

bool SourceTree::is_project(std::string_view folder) {
  return !is_one_of(folder, {"/tmp", "/var/tmp"}) &&
         (has(folder, "composer.json") || has(folder, "vendor/autoload.php") || has(folder, "index.php"));
}

bool SourceTree::holds_code(std::string_view folder) {
  if (is_one_of(folder, {"", "/tmp", "/var/tmp"})) return false;
  constexpr std::array kUsualParts{"", "/app", "/bin", "/includes", "/lib", "/public", "/src", "/web"};
  return std::ranges::any_of(kUsualParts,
                             [&](const char* part) { return holds_scripts(std::string(folder) + part); });
}

bool SourceTree::holds_scripts(const std::string& folder) {
  return files_ && remembered(holding_scripts_, folder, [&] {
           const auto located = files_->locate_folder(folder);
           if (!located) return false;
           const auto names = list_folder_at(located->get(), ".", kMaxListed);
           return names && std::ranges::any_of(*names, [](const std::string& name) {
                    return name.ends_with(".php") || name.ends_with(".phar");
                  });
         });
}

bool SourceTree::has(std::string_view folder, std::string_view name) {
  const std::string path = fmt::format("{}/{}", folder, name);
  return files_ && remembered(existing_, path, [&] { return files_->locate(path).has_value(); });
}

}  // namespace hotprobe::php::names
