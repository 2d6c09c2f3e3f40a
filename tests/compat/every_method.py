"""Fails if the program in $PROGRAM does not call each public method of PNode in $HEADER."""
import os
import pathlib
import re
import sys


def code(variable):
    return re.sub(r"//.*", "", pathlib.Path(os.environ[variable]).read_text())


public = code("HEADER").split("class SYNOD_EXPORT PNode")[1].split(" private:")[0]
methods = set(re.findall(r"^  \w[^(\n]* (\w+)\(", public, re.MULTILINE))
if not {"Start", "id", "ReadWith", "Stop"} <= methods:
    sys.exit("The methods of PNode were not found")
called = set(re.findall(r"(?:\bnode\.|\bPNode::)(\w+)[(<]", code("PROGRAM")))
if methods - called:
    sys.exit(f"{os.environ['PROGRAM']} does not call {', '.join(sorted(methods - called))}")
