// Printing a scenario's figures.
#pragma once

#include <iomanip>
#include <ostream>
#include <string>

namespace bench {

inline double Megabytes(double bytes) { return bytes / 1e6; }

inline void PrintLine(std::ostream& table, const std::string& label, double figure, int decimals,
                      const std::string& unit) {
  table << "  " << std::left << std::setw(24) << label << std::right << std::fixed << std::setw(10)
        << std::setprecision(decimals) << figure << ' ' << unit << '\n';
}

}  // namespace bench
