"""Fails unless each public method of PNode in $HEADER is called by some release's api.cc."""
import os
import pathlib
import re
import sys


def code(path):
    return re.sub(r"//.*", "", pathlib.Path(path).read_text())


public = code(os.environ["HEADER"]).split("class SYNOD_EXPORT PNode")[1].split(" private:")[0]
methods = set(re.findall(r"^  \w[^(\n]* (\w+)\(", public, re.MULTILINE))
if not {"Start", "id", "ReadWith", "Stop"} <= methods:
    sys.exit("The methods of PNode were not found")
programs = [f"{release}/api.cc" for release in os.environ["RELEASES"].split(",")]
called = set(re.findall(r"(?:\bnode\.|\bPNode::)(\w+)[(<]", "".join(map(code, programs))))
if methods - called:
    sys.exit(f"{programs[-1]} does not call {', '.join(sorted(methods - called))}")
