// Text for people: styled lines and tables. All text that passes through here is escaped.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::views {

enum class Style : uint8_t { plain, strong, faint, accent, warning, bad, good, inverse };

struct Cell {
  Cell(std::string content, Style look = Style::plain) : text(std::move(content)), style(look) {}
  Cell(const char* content, Style look = Style::plain) : text(content), style(look) {}
  std::string text;
  Style style;
};

enum class Fit : uint8_t {
  number,  // to the right
  text,
  picture,  // left out where the terminal is too narrow
  name,     // loses its beginning where the terminal is too narrow
};

struct Column {
  std::string title;
  Fit fit = Fit::number;
};

// A column whose cells are all empty is left out.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

struct Terminal {
  size_t columns = 0;  // 0 if it is no terminal: nothing is then cut or wrapped
  size_t rows = 0;
  bool colour = false;

  static Terminal of_stdout();
  bool operator==(const Terminal&) const = default;
};

class Page {
 public:
  explicit Page(Terminal terminal = Terminal::of_stdout()) : terminal_(terminal) {}

  // Wraps between words, and indents what follows by two more.
  void line(const std::vector<Cell>& cells, size_t indent = 0);
  // After a blank line.
  void heading(std::string title, std::string remark = "");
  void gap();
  void table(const Table& table);

  const std::vector<std::string>& lines() const { return lines_; }
  std::string text() const;
  Result<> print() const;

 private:
  std::string styled(std::string_view text, Style style) const;
  std::vector<size_t> column_widths(const Table& table) const;

  Terminal terminal_;
  std::vector<std::string> lines_;
};

// Fails with EPIPE when the reader has gone.
Result<> print_result(std::string_view text);

}  // namespace hotprobe::views
