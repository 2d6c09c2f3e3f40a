"""Fails unless each field in $RECORDED is still in $PROTO, with its number and type.

Without $RECORDED it prints the fields, for a release's file. No recorded frame has these messages,
since they travel as bytes inside an envelope.
"""
import os
import pathlib
import re
import sys

TOKEN = re.compile(r"\b(message|enum|oneof)\s+(\w+)\s*\{|(\})|([\w.<>, ]*?)\s*(\w+)\s*=\s*(\d+)")


def fields(text):
    scopes = []
    for kind, name, end, declared, field, number in TOKEN.findall(re.sub(r"//.*", "", text)):
        if kind:
            scopes.append(name)
        elif end:
            scopes.pop()
        else:
            yield " ".join([".".join([*scopes, field]), number, *declared.split()])


present = list(fields(pathlib.Path(os.environ["PROTO"]).read_text()))
if "RECORDED" not in os.environ:
    print("\n".join(present))
    sys.exit()
recorded = pathlib.Path(os.environ["RECORDED"]).read_text().splitlines()
if lost := [field for field in recorded if field not in present]:
    sys.exit("These fields have changed or gone:\n" + "\n".join(lost))
