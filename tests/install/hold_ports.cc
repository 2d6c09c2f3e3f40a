// Prints three free ports, and keeps them reserved until its input ends.
#include <iostream>

#include "support/free_port.h"

int main() {
  for (const int port : synod::test::FreePorts(3)) std::cout << port << " ";
  std::cout << "\n" << std::flush;
  std::cin.get();
}
