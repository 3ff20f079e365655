#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "php/names/frame_namer.h"
#include "php/names/templates.h"
#include "support/property.h"

namespace hotprobe::php::names {
namespace {

using namespace std::string_view_literals;
using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using profile::Owner;

constexpr std::string_view kHash = "5d74f0a1b2c3d4e5f60718293a4b5c6d";

// A folder that stands for the root of a target.
class Names : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(root_); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, std::string_view text = "") {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }
  void touch(std::initializer_list<std::string> paths) {
    for (const std::string& path : paths) write(path);
  }

  FrameNamer namer() { return FrameNamer(target::RootFs(Fd(open(root_.c_str(), O_PATH | O_CLOEXEC)))); }
  std::string name(const Code& code) { return namer().frame_of(code).name(); }
  std::string top_level(std::string_view file) { return name({.file = file}); }

  void expect_owner(Owner owner, const std::string& folder, std::initializer_list<std::string> files) {
    for (const std::string& file : files)
      EXPECT_EQ(namer().frame_of({.function = "f", .file = folder + file}).owner, owner) << folder << file;
  }

  const std::string root_ = ::testing::TempDir() + "names-" + random_hex(12);
};

TEST_F(Names, LeaveOutTheHashOfSymfonysContainer) {
  touch({"/srv/shop/composer.json"});
  const std::string_view file = "/srv/shop/var/cache/prod/ContainerA1b2C3d/getCartService.php";
  EXPECT_EQ(name({.class_name = "ContainerA1b2C3d\\getCartService", .function = "do", .file = file}),
            "Container\\getCartService::do");
  EXPECT_EQ(top_level(file), "{file:var/cache/prod/Container/getCartService.php}");
  EXPECT_EQ(
      name(
          {.class_name = "ContainerBuilder\\A", .function = "f", .file = "/srv/shop/ContainerBuilder/A.php"}),
      "ContainerBuilder\\A::f");
}

TEST_F(Names, AreTheSameWhereverTheApplicationLies) {
  touch({"/srv/blue/composer.json", "/srv/blue/parts/a/composer.json", "/var/www/html/index.php",
         "/opt/v7/cron.php", "/opt/v8/bin/cron.php", "/srv/shop/composer.json",
         "/srv/shop/releases/2/composer.json", "/tmp/index.php", "/tmp/x/cron.php", "/srv/info.php"});
  for (const char* root : {"/srv/blue", "/var/www/html", "/opt/v7", "/opt/v8", "/srv/shop/releases/2",
                           "/tmp/x", "/srv/releases/removed"})
    EXPECT_EQ(top_level(fmt::format("{}/parts/a/f.php", root)), "{file:parts/a/f.php}") << root;
}

TEST_F(Names, KeepFilesOfOneBaseNameApart) {
  touch({"/app/composer.json", "/tmp/alone.php"});
  EXPECT_EQ(name({"", "{closure:1}", "/app/a/f.php"}), "{closure:a/f.php:1}");
  EXPECT_EQ(name({"Router", "{closure:1}", "/app/b/f.php"}), "Router::{closure:b/f.php:1}");
  EXPECT_EQ(name({"Shop\\Cart", "{closure:7}", "/app/src/Cart.php"}), "Shop\\Cart::{closure:Cart.php:7}");
  EXPECT_EQ(top_level("/app/releases/2024/notes.php"), "{file:releases/2024/notes.php}");
  EXPECT_EQ(top_level("/unseen/a/f.php"), "{file:unseen/a/f.php}");
  EXPECT_EQ(top_level("/tmp/alone.php"), "{file:alone.php}");
  EXPECT_EQ(top_level("phar:///app/tool.phar/src/f.php"), "{file:tool.phar/src/f.php}");
  EXPECT_EQ(top_level("/app/f.php(3) : eval()'d code(1) : eval()'d code"), "{eval:f.php:3:1}");
  EXPECT_EQ(name({"Cart", "{main}", "/app/f.php"}), "{main}");
}

TEST_F(Names, OfAnAnonymousClassSayWhereItIsDeclared) {
  touch({"/app/composer.json"});
  // Its method comes from a trait in another file.
  EXPECT_EQ(name({"Job@anonymous\0/app/a/f.php:3$1f"sv, "run", "/app/Runs.php"}),
            "Job@anonymous:a/f.php:3::run");
  EXPECT_EQ(name({"class@anonymous\0/app/f.php(2) : eval()'d code:1"sv, "run", "/app/f.php"}),
            "class@anonymous:f.php:2:1::run");
}

TEST_F(Names, OfACompiledTemplateAreThoseOfItsSource) {
  touch({"/app/composer.json", "/app/vendor/autoload.php"});
  const std::string file = fmt::format("/shared/cache/{}.php", kHash);
  const std::string body(3 * kTemplateEndBytes, ' ');

  write(file, body + "<?php /**PATH /app/views/home.blade.php ENDPATH**/ ?>");
  EXPECT_EQ(top_level(file), "{file:views/home.blade.php}");
  EXPECT_EQ(name({"Filesystem", "{closure:4}", file}), "Filesystem::{closure:views/home.blade.php:4}");
  expect_owner(Owner::application, "", {file});
  write(file, "<?php /**PATH /app/vendor/ui/src/../views/pager.blade.php ENDPATH**/ ?>\n");
  EXPECT_EQ(top_level(file), "{file:vendor/ui/views/pager.blade.php}");
  expect_owner(Owner::library, "", {file});

  const std::string twig = fmt::format("__TwigTemplate_{}", kHash);
  const auto write_twig = [&](std::string_view path) {
    write(file, fmt::format("class {} {{ return new Source(\"{}\", \"a.twig\", \"{}\");\n    }}\n}}\n", twig,
                            body, path));
  };
  write_twig("/app/t/\\$a.twig");
  EXPECT_EQ(name({twig + "___1234", "block_body", file}), "{template:t/$a.twig}::block_body");
  write_twig("");
  EXPECT_EQ(name({twig, "doDisplay", file}), "{template:a.twig}::doDisplay");

  write(file, "<?php\n/* Smarty version 4.3.0, created on 2026-01-01 10:00:00\n  from '/app/t/a.tpl' */\n");
  EXPECT_EQ(name({"", "content_6954a1b2c3d4e5_12345678", file}), "{template:t/a.tpl}");
  EXPECT_EQ(name({"", "smarty_template_function_sub_menu_17356954a1b2c3d4e5_12345678", file}),
            "{template:t/a.tpl}::sub_menu");
  EXPECT_EQ(name({"Block_17356954a1b2c3d4e5_12345678", "callBlock", file}), "{template:t/a.tpl}::callBlock");

  write(file, "<?php\nuse Latte\\Runtime as LR;\n/** source: /app/t/a.latte */\n");
  EXPECT_EQ(name({"Template_80f9f2e46b", "main", file}), "{template:t/a.latte}::main");

  write(file, "<?php return ['a cached value'];");
  EXPECT_EQ(top_level(file), fmt::format("{{file:{}.php}}", kHash));
}

TEST_F(Names, NeverComeFromOutsideTheRoot) {
  const std::string outside = root_ + "/outside.php";
  write("/outside.php", "<?php /**PATH /secret ENDPATH**/ ?>");
  const std::string link = fmt::format("/{}.php", kHash);
  std::filesystem::create_symlink(outside, root_ + link);
  EXPECT_EQ(top_level(link), fmt::format("{{file:{}.php}}", kHash));
}

TEST_F(Names, PackagesAndBuiltInsAreLibraries) {
  touch({"/app/composer.json", "/app/third/composer/installed.json", "/opt/pear/.registry/pear.reg",
         "/srv/vendor/shop/vendor/autoload.php"});
  expect_owner(Owner::library, "",
               {"", "/app/vendor/a/b/C.php", "/app/third/a/C.php", "/opt/pear/Mail.php",
                "/usr/share/php/Twig/Template.php", "/srv/vendor/shop/vendor/a/C.php",
                "phar:///app/tool.phar/vendor/a/C.php", "/app/vendor/a/C.php(3) : eval()'d code"});
  expect_owner(Owner::application, "",
               {"/app/src/Vendor/C.php", "/app/vendors/C.php", "/app/resources/views/vendor/mail/a.blade.php",
                "/srv/vendor/shop/src/C.php", "/home/vendor/a.php", "/usr/share/phpmyadmin/a.php",
                "Command line code"});
}

TEST_F(Names, TheCoreOfACmsIsALibraryOnlyWhereThatCmsIs) {
  touch({"/wp/wp-includes/version.php", "/wp/wp-load.php", "/wiki/includes/WebStart.php",
         "/wiki/includes/Defines.php", "/wiki/load.php", "/site/web/core/lib/Drupal.php", "/own/load.php"});
  expect_owner(
      Owner::library, "/wp/",
      {"wp-includes/post.php", "wp-admin/edit.php", "wp-settings.php", "wp-config.php", "index.php"});
  expect_owner(Owner::application, "/wp/",
               {"wp-content/plugins/a/includes/a.php", "wp-content/themes/a/index.php", "feed.php"});
  expect_owner(Owner::library, "/wiki/", {"includes/parser/Parser.php", "api.php"});
  expect_owner(Owner::application, "/wiki/", {"extensions/Cite/includes/Cite.php", "LocalSettings.php"});
  expect_owner(Owner::library, "/site/web/", {"core/modules/node/node.module", "index.php"});
  expect_owner(Owner::application, "/site/web/", {"modules/custom/shop/shop.module"});
  expect_owner(Owner::application, "/own/",
               {"core/App.php", "includes/db.php", "lib/a.php", "index.php", "wp-includes/a.php"});
}

TEST_F(Names, AreNeverEmptyAndNeverDependOnEarlierQuestions) {
  touch({"/a/composer.json", "/a/vendor/autoload.php", "/b/a/f.php"});
  FrameNamer used = namer();
  for_seeds(300, [&](Random& random) {
    const auto text = [&] {
      constexpr std::array kParts{
          "/"sv, "/a"sv,      "/b"sv, "/.."sv, "/vendor"sv,  "/releases"sv,        "/f.php"sv,
          ":"sv, "phar://"sv, "("sv,  "\0"sv,  "{closure"sv, ") : eval()'d code"sv};
      std::string joined;
      for (uint64_t count = random.below(7); count > 0; --count)
        joined += kParts[random.below(kParts.size())];
      return joined;
    };
    const std::string class_name = text(), function = text(), file = text();
    const profile::Frame frame = used.frame_of({class_name, function, file});
    EXPECT_NE(frame.function, "");
    EXPECT_EQ(frame, namer().frame_of({class_name, function, file}));
  });
}

TEST(TemplateSource, IsFoundWhateverItIsCalledAndSurvivesDamage) {
  for_seeds(300, [](Random& random) {
    const std::string path = "/" + random.text_from("ab/. _", 60);
    for (const std::string& text :
         {fmt::format("<?php /**PATH {} ENDPATH**/ ?>", path),
          fmt::format("class __TwigTemplate_ new Source(\"\", \"n\", \"{}\");\n    }}\n}}\n", path),
          fmt::format("/* Smarty version 5\n  from 'file:{}' */", path),
          fmt::format("// source: {}\nuse Latte\\Runtime as LR;", path)}) {
      EXPECT_EQ(template_source(text, text), path);
      const std::string damaged = random.damaged(text);
      EXPECT_LE(template_source(damaged, damaged).size(), damaged.size());
    }
  });
}

}  // namespace
}  // namespace hotprobe::php::names
