"""Prints a header with its plain comments as Doxygen's. Usage: doxygen_filter.py HEADER

| A comment                                    | Describes                         |
| At the top, or before a blank line           | The file                          |
| After code                                   | That declaration                  |
| Above one declaration, and its Async form    | That declaration                  |
| Above several, up to a blank line or comment | All, as the text of their section |
| Above enumerators                            | Each of them                      |
"""
import itertools
import re
import sys
from pathlib import Path


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def documentation(comment: str, marker: str = "///") -> str:
    """Outside backticks and quotes, nothing is a command, a tag or a dash."""
    parts = re.split(r'(`[^`]*`|"[^"]*")', comment.strip().removeprefix("//"))
    parts[::2] = [re.sub(r"[\\@<>&#%]|--", r"\\\g<0>", part) for part in parts[::2]]
    return marker + "".join(parts)


def split(line: str) -> tuple[str, str]:
    """The code of a line, and its comment unless that is for a tool."""
    code, _, comment = line.partition("  //")
    return code.rstrip(), "" if re.match(r" (namespace|NOLINT)", comment) else comment


def with_trailing(line: str) -> str:
    code, comment = split(line)
    return f"{code}  {documentation(comment, '///<')}" if comment else code


def declarations(lines: list[str]) -> list[list[str]]:
    """The whole declarations that `lines` begin with, each as a list of lines."""
    whole, depth, start = [], 0, 0
    for end, line in enumerate(lines, 1):
        code = split(line)[0]
        depth += code.count("{") - code.count("}")
        if depth < 0:
            break
        if depth == 0 and code.endswith((";", "}")):
            whole.append(lines[start:end])
            start = end
    return whole


def describe(comment: list[str], code: list[str]) -> list[str]:
    """A comment and the lines of code below it."""
    text = [documentation(line) for line in comment]
    if not code or code[0] == "#pragma once":
        return ["/// @file", *text, "", *code]
    result = []
    if re.match(r" *k[A-Z]\w*( = \w+)?,", code[0]):
        for enumerator, own in map(split, code):
            if enumerator.endswith(","):
                result += text + [documentation(own)] * bool(own)
            result.append(enumerator)
        return result

    found = declarations(code)
    if len(found) == 2 and (twin := re.search(r"(\w+)Async\(", found[1][0])):
        result = [*text, *found[0], f"/// {twin[1]}() without blocking.", *found[1]]
    elif len(found) > 1:
        result = ["/// @name", *text, "///@{", "", *map(with_trailing, sum(found, [])), "///@}"]
    else:
        return text + [with_trailing(line) for line in code]
    return result + [with_trailing(line) for line in code[sum(map(len, found)):]]


def main() -> None:
    for paragraph in Path(sys.argv[1]).read_text("utf-8").split("\n\n"):
        runs = [list(run) for _, run in itertools.groupby(paragraph.splitlines(), is_comment)]
        if not is_comment(runs[0][0]):
            print(*map(with_trailing, runs.pop(0)), sep="\n")
        for comment, code in zip(runs[::2], runs[1::2] + [[]]):
            print(*describe(comment, code), sep="\n")
        print()


if __name__ == "__main__":
    main()
