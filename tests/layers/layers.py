"""Checks a source tree against the layers of docs/architecture.md. Usage: layers.py ROOT"""
import posixpath
import re
import sys
from pathlib import Path

# What each layer may include besides itself and include/. A file is in the longest that matches.
LAYERS = {
    "include/": [],
    "src/base/": [],
    "src/instance/": ["src/base/"],
    "src/storage/": ["src/base/"],
    "src/network/": ["src/base/"],
    "src/group/": ["src/base/", "src/instance/"],
    "src/node/": ["src/base/", "src/instance/", "src/group/", "src/storage/", "src/network/"],
    "plugins/include/": [],
    "plugins/": ["plugins/include/"],
    "samples/": ["plugins/include/"],
    "tools/": ["plugins/include/"],
}

# Within these layers a folder includes only those after it. "" is the layer's own directory.
FOLDERS = {
    "src/node/": ["api", "backup", "cluster", "routing", "loop", "control", "peers", "status",
                  "groups", "wire",
                  "datadir", ""],
    "src/group/": ["", "members", "catchup", "repair", "checkpoint", "apply", "calls", "env",
                   "format"],
    "src/storage/": ["custom", "shared", "index", "segments", ""],
}
PUBLIC = ("include/", "plugins/include/")

# Its whole job is to make the node's calls operations of its user's Asio.
ASIO_PLUGIN = "plugins/include/synod/plugins/asio.h"

# synodctl's offline commands use the node's code. All of synodctl shares a few small helpers.
OFFLINE = {f"tools/ctl/{name}"
           for name in ("describe", "dump", "read_directory", "force_new_cluster", "verify")}
CTL_HELPERS = {"src/base/backoff.h", "src/base/text.h", "plugins/text.h"}

SEARCHED = ("include", "plugins/include", "src", "plugins", "samples", "tools", "tests", "")

# The only outside headers that src/instance may reach. None is there to do I/O or start a thread.
PURE_HEADERS = set("""
    algorithm array bit chrono compare concepts cstddef cstdint cstring deque functional
    initializer_list iosfwd iterator limits map memory numeric optional ranges set span string
    string_view tuple type_traits utility variant vector""".split())

# What those headers declare nevertheless, or may bring along.
IMPURE = re.compile(r"""
    \b(?: \w+_clock | j?thread | this_thread | thread_local | pthread_\w+ | mutex | atomic
        | random_device | [io]?fstream | filesystem | cin | cout | cerr | clog | FILE )\b
  | (?<![\w.>]) (?: time | clock | clock_gettime | gettimeofday | timespec_get | (?:u|nano)?sleep
        | async | rand | getenv | socket | f?open | f?read | f?write | f?printf | f?puts | syscall
        ) (?=\s*\()
""", re.VERBOSE)

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)
METHOD = re.compile(r"^(?:\w[^\n(]*? )?((?:[A-Z]\w*::)+)~?\w+\(", re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""", re.DOTALL)


def read_tree(root):
    """The text of each source file, by the path under which it is included."""
    tree = {}
    for top in ("include", "src", "plugins", "samples", "tools", "tests"):
        for path in (root / top).rglob("*"):
            name = path.relative_to(root).as_posix().removesuffix(".in")
            if name.endswith((".h", ".cc")):
                tree[name] = path.read_text(encoding="utf-8")
            elif name.endswith(".proto"):
                imports = re.findall(r'^import "(.*)\.proto"', path.read_text("utf-8"), re.M)
                tree[name.removesuffix("proto") + "pb.h"] = "".join(
                    f'#include "{imported}.pb.h"\n' for imported in imports)
    return tree


def layer_of(path):
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def rank_of(path):
    """The place of the file's folder in its layer's row. None if the row does not have it."""
    layer = layer_of(path)
    folder = posixpath.dirname(path.removeprefix(layer))
    row = FOLDERS.get(layer, [""] if layer.startswith("src/") else [folder])
    return row.index(folder) if folder in row else None


def includes(tree, path):
    """Each name that `path` includes, with its file. That is None if it is outside the tree."""
    for name in INCLUDE.findall(tree[path]):
        places = (posixpath.normpath(posixpath.join(directory, name))
                  for directory in (posixpath.dirname(path), *SEARCHED))
        yield name, next((place for place in places if place in tree), None)


def may_include(path, target):
    layer = layer_of(path)
    if layer_of(target) == layer:
        return rank_of(target) is None or rank_of(path) <= rank_of(target)
    if layer_of(target) in ("include/", *LAYERS[layer]):
        return True
    if path.startswith("tools/ctl/") and target in CTL_HELPERS:
        return True
    return posixpath.splitext(path)[0] in OFFLINE and target.startswith("src/")


def check_directions(tree):
    for path in tree:
        if path.startswith("tests/"):
            continue
        if layer_of(path) is None or rank_of(path) is None:
            yield f"{path}: is in no layer"
            continue
        for name, target in includes(tree, path):
            if target is not None and not may_include(path, target):
                yield f"{path}: may not include {target}"
            if path == ASIO_PLUGIN and name.startswith("asio/"):
                continue
            # The names of C++'s own headers have neither a directory nor an extension.
            if target is None and path.startswith(PUBLIC) and not re.fullmatch("[a-z_]+", name):
                yield f"{path}: is public, and includes the third-party header {name}"


def check_purity(tree):
    reached = [path for path in tree if path.startswith("src/instance/")]
    if not reached:
        yield "src/instance: has no files"
    for path in reached:  # It grows.
        for name, target in includes(tree, path):
            if target is None and name not in PURE_HEADERS:
                yield f"{path}: brings the header {name} into src/instance"
            elif target is not None and target not in reached:
                reached.append(target)
        code = COMMENT_OR_LITERAL.sub(" ", INCLUDE.sub("", tree[path]))
        for word in sorted(set(IMPURE.findall(code))):
            yield f"{path}: brings {word} into src/instance"


def check_classes(tree):
    """Short files must not hide a large class, so all of a class's methods are in one .cc."""
    homes = {}
    for path in sorted(tree):
        if path.startswith("src/") and path.endswith(".cc"):
            for name in sorted(set(METHOD.findall(COMMENT_OR_LITERAL.sub(" ", tree[path])))):
                home = homes.setdefault((layer_of(path), name), path)
                if home != path:
                    yield f"{path}: defines methods of {name[:-2]}, as {home} does"


def check(tree):
    return sorted([*check_directions(tree), *check_purity(tree), *check_classes(tree)])


if __name__ == "__main__":
    sys.exit("\n".join(check(read_tree(Path(sys.argv[1])))) or 0)
