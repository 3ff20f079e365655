#include "views/page.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/environment.h"
#include "base/fd.h"
#include "base/text.h"

namespace hotprobe::views {
namespace {

constexpr std::string_view kGutter = "  ";
// One very long name must not push the other columns far to the right.
constexpr size_t kMaxPadding = 72;

// Close enough without the locale's tables, which a static binary lacks: CJK and emoji take two cells.
size_t width_of(std::string_view text) {
  size_t width = 0;
  for (const char byte : text) {
    const auto lead = static_cast<uint8_t>(byte);
    if ((lead & 0xC0) != 0x80) width += (lead >= 0xE3 && lead <= 0xED) || lead >= 0xF0 ? 2 : 1;
  }
  return width;
}

std::string keep_end(std::string_view text, size_t width) {
  size_t excess = width_of(text);
  if (excess <= width) return std::string(text);
  for (excess -= width - 1; !text.empty() && (excess > 0 || (text.front() & 0xC0) == 0x80);
       text.remove_prefix(1)) {
    excess -= std::min(excess, width_of(text.substr(0, 1)));
  }
  return "…" + std::string(text);
}

}  // namespace

Terminal Terminal::of_stdout() {
  if (isatty(STDOUT_FILENO) == 0 || environment_variable("TERM") == "dumb") return {};
  Terminal terminal{.columns = 100, .rows = 24, .colour = environment_variable("NO_COLOR").empty()};
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
    terminal.columns = size.ws_col;
    terminal.rows = size.ws_row;
  }
  return terminal;
}

std::string Page::styled(std::string_view text, Style style) const {
  constexpr std::array kCodes{"", "1", "2", "36", "1;33", "31", "32", "7"};
  if (!terminal_.colour || style == Style::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[m", kCodes[std::to_underlying(style)], text);
}

void Page::line(const std::vector<Cell>& cells, size_t indent) {
  lines_.emplace_back(indent, ' ');
  size_t used = indent;
  for (const Cell& cell : cells) {
    const std::string text = printable(cell.text);
    std::string run;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view word = rest.substr(0, std::min(rest.find(' '), rest.size() - 1) + 1);
      rest.remove_prefix(word.size());
      if (terminal_.columns > 0 && used > indent + 2 && used + width_of(word) > terminal_.columns) {
        lines_.back() += styled(std::exchange(run, {}), cell.style);
        used = indent + 2;
        lines_.emplace_back(used, ' ');
      }
      run += word;
      used += width_of(word);
    }
    lines_.back() += styled(run, cell.style);
  }
}

void Page::gap() {
  if (!lines_.empty() && !lines_.back().empty()) lines_.emplace_back();
}

void Page::heading(std::string title, std::string remark) {
  gap();
  if (!remark.empty()) remark.insert(0, kGutter);
  line({{std::move(title), Style::strong}, {std::move(remark), Style::faint}});
}

std::vector<size_t> Page::column_widths(const Table& table) const {
  std::vector<size_t> widths(table.columns.size());
  for (const std::vector<Cell>& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i].text)));
  }
  size_t total = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] == 0) continue;
    widths[i] =
        std::clamp(widths[i], width_of(table.columns[i].title), terminal_.columns > 0 ? 512 : kMaxPadding);
    total += widths[i] + kGutter.size();
  }
  constexpr size_t kNarrowestName = 12;
  for (; terminal_.columns > 0 && total > terminal_.columns; --total) {
    // The first name column is the main one, and may be three times as wide as the others.
    size_t widest = widths.size();
    size_t widest_claim = 0;
    size_t weight = 1;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (table.columns[i].fit != Fit::name) continue;
      const size_t claim = widths[i] * std::exchange(weight, 3);
      if (widths[i] <= kNarrowestName || claim <= widest_claim) continue;
      widest = i;
      widest_claim = claim;
    }
    if (widest == widths.size()) break;
    --widths[widest];
  }
  // Still too wide: do without the pictures.
  for (size_t i = 0; terminal_.columns > 0 && total > terminal_.columns && i < widths.size(); ++i) {
    if (table.columns[i].fit == Fit::picture) widths[i] = 0;
  }
  return widths;
}

void Page::table(const Table& table) {
  if (table.rows.empty()) return;
  const std::vector<size_t> widths = column_widths(table);
  const auto add_row = [&](const std::vector<Cell>& row) {
    std::string& out = lines_.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      std::string text = printable(row[i].text);
      if (terminal_.columns > 0) text = keep_end(text, widths[i]);
      const std::string padding(widths[i] - std::min(widths[i], width_of(text)), ' ');
      out += kGutter;
      out += table.columns[i].fit == Fit::number ? padding + styled(text, row[i].style)
                                                 : styled(text, row[i].style) + padding;
    }
    out.erase(out.find_last_not_of(' ') + 1);
  };
  std::vector<Cell> titles;
  titles.reserve(table.columns.size());
  for (const Column& column : table.columns) titles.emplace_back(column.title, Style::faint);
  add_row(titles);
  std::ranges::for_each(table.rows, add_row);
}

std::string Page::text() const {
  std::string text;
  for (const std::string& each : lines_) text.append(each) += '\n';
  return text;
}

Result<> Page::print() const {
  return print_result(text());
}

Result<> print_result(std::string_view text) {
  std::fflush(stdout);
  const Result<> written = write_all(STDOUT_FILENO, text);
  if (!written) return fail_with_code(written.error().error_number, "cannot write the result");
  return {};
}

}  // namespace hotprobe::views
