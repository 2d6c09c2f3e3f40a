#include "ctl/confirm.h"

#include <unistd.h>

#include <iostream>

#include "ctl/failure.h"

namespace synod::ctl {

void Confirm(const std::string& verb, const Arguments& arguments, Console& console,
             const std::function<void()>& explain, const std::string& instead) {
  if (arguments.Has("--dry_run") || arguments.Has("--yes")) {
    explain();
    std::cout.flush();
    return;
  }
  const Console::Aside beside_the_question(console);
  explain();
  if (isatty(STDIN_FILENO) == 0) {
    Fail(Exit::kUnconfirmed, "there is no terminal on which to ask; give --yes to go ahead",
         instead);
  }
  console.Note(Text("Type '", verb, "' to go ahead, or anything else to stop:"));
  std::string answer;
  std::getline(std::cin, answer);
  if (Canonical(answer) != verb) Fail(Exit::kUnconfirmed, "not confirmed; nothing was done");
}

}  // namespace synod::ctl
