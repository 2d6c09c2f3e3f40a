// A scenario's figures, as text and as JSON at once.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "bench/figures.h"

namespace bench {

struct Cell {
  std::string key;  // In the JSON. Each slash nests it one object deeper.
  std::string label;
  double value;
  int decimals = 0;  // With none, the JSON holds a whole number too.
  std::string unit{};
};

inline std::vector<Cell> CellsOf(const Figures& figures) {
  return {{"per_second", "values/s", figures.per_second},
          {"p50_us", "p50 us", figures.p50_us},
          {"p99_us", "p99 us", figures.p99_us}};
}

class Sheet {
 public:
  Sheet(const std::string& title, nlohmann::json& figures);

  void Add(const Cell& cell);

  // These also give KEY_target and KEY_met.
  void AddAtMost(double target, const Cell& cell) {
    Judge(cell, "<=", target, cell.value <= target);
  }
  void AddAtLeast(double target, const Cell& cell) {
    Judge(cell, ">=", target, cell.value >= target);
  }

  // A row of a table, under `key`. The first row's cells name the columns.
  void AddRow(const std::string& key, const std::string& label, const std::vector<Cell>& cells);

  std::string text() const { return text_.str(); }

 private:
  void Judge(const Cell& cell, const char* relation, double target, bool met);
  void Store(const std::string& key, const Cell& cell);

  nlohmann::json& figures_;
  std::ostringstream text_;
  bool has_rows_ = false;
};

}  // namespace bench
