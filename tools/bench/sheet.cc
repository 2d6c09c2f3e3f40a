#include "bench/sheet.h"

#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <utility>

namespace bench {
namespace {

constexpr int kLabelWidth = 32;
constexpr int kCellWidth = 12;

nlohmann::json& Slot(nlohmann::json& figures, const std::string& key) {
  return figures[nlohmann::json::json_pointer('/' + key)];
}

std::ostream& PrintLabel(std::ostream& text, const std::string& label) {
  return text << "  " << std::left << std::setw(kLabelWidth) << label << std::right;
}

std::ostream& PrintCell(std::ostream& text, const Cell& cell) {
  return text << std::setw(kCellWidth) << std::setprecision(cell.decimals) << cell.value;
}

}  // namespace

Sheet::Sheet(const std::string& title, nlohmann::json& figures) : figures_(figures) {
  text_ << title << '\n' << std::fixed;
}

void Sheet::Add(const Cell& cell) {
  Store(cell.key, cell);
  PrintCell(PrintLabel(text_, cell.label), cell)
      << (cell.unit.empty() ? "" : " ") << cell.unit << '\n';
}

void Sheet::Judge(const Cell& cell, const char* relation, double target, bool met) {
  Store(cell.key, cell);
  Slot(figures_, cell.key + "_target") = target;
  Slot(figures_, cell.key + "_met") = met;
  PrintCell(PrintLabel(text_, cell.label), cell)
      << ' ' << std::left << std::setw(kCellWidth) << cell.unit << "target " << relation << ' '
      << target << (met ? "  met\n" : "  missed\n");
}

void Sheet::AddRow(const std::string& key, const std::string& label,
                   const std::vector<Cell>& cells) {
  if (!std::exchange(has_rows_, true)) {
    PrintLabel(text_, "");
    for (const Cell& cell : cells) text_ << std::setw(kCellWidth) << cell.label;
    text_ << '\n';
  }
  PrintLabel(text_, label);
  for (const Cell& cell : cells) {
    Store(key + '/' + cell.key, cell);
    PrintCell(text_, cell);
  }
  text_ << '\n';
}

void Sheet::Store(const std::string& key, const Cell& cell) {
  if (cell.decimals == 0) {
    Slot(figures_, key) = std::llround(cell.value);
  } else {
    Slot(figures_, key) = cell.value;
  }
}

}  // namespace bench
