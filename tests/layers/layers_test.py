"""Plants one violation at a time in a small tree, which the checker must then refuse."""
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import layers

CLEAN = {
    "include/synod/types.h": "#include <cstdint>\n",
    "src/base/time.h": '#include <chrono>\n#include "synod/types.h"\n',
    "src/base/pool.h": "#include <thread>\n",
    "src/instance/a.h": '#include "base/time.h"\n',
    "src/group/a.h": '#include "instance/a.h"\n',
    "src/group/env/a.h": '#include "group/format/a.h"\n',
    "src/group/format/a.h": "",
    "src/group/a.cc": '#include "group/env/a.h"\nvoid Group::Run() {\n  Other::Call();\n}\n',
    "src/node/loop/a.h": '#include "node/a.h"\n',
    "src/storage/shared/a.h": '#include "storage/a.h"\n',
    "src/storage/a.h": "#include <leveldb/db.h>\n",
    "src/network/a.h": '#include "base/pool.h"\n',
    "src/node/a.h": '#include "group/a.h"\n#include "storage/a.h"\n#include "network/a.h"\n',
    "plugins/include/synod/plugins/a.h": '#include "synod/types.h"\n',
    "plugins/text.h": '#include "synod/plugins/a.h"\n',
    "samples/kv/a.h": "#include <synod/plugins/a.h>\n",
    "tools/ctl/dump.cc": '#include "node/a.h"\n',
    "tools/ctl/status.cc": '#include "text.h"\n',
    "tests/support/a.h": '#include "node/a.h"\n',
}


def plant(path, line):
    return layers.check({**CLEAN, path: f"{CLEAN.get(path, '')}{line}\n"})


class LayersTest(unittest.TestCase):
    def test_clean_tree_passes(self):
        self.assertEqual(layers.check(CLEAN), [])

    def test_wrong_directions(self):
        for path, name, target in [
            ("include/synod/b.h", '"base/time.h"', "src/base/time.h"),
            ("include/synod/b.h", '"synod/plugins/a.h"', "plugins/include/synod/plugins/a.h"),
            ("src/base/pool.h", '"instance/a.h"', "src/instance/a.h"),
            ("src/instance/a.h", '"group/a.h"', "src/group/a.h"),
            ("src/group/a.h", '"node/a.h"', "src/node/a.h"),
            ("src/group/a.h", "<storage/a.h>", "src/storage/a.h"),
            ("src/group/a.h", '"../network/a.h"', "src/network/a.h"),
            ("src/group/env/a.h", '"group/a.h"', "src/group/a.h"),
            ("src/group/format/a.h", '"../env/a.h"', "src/group/env/a.h"),
            ("src/node/wire/a.h", '"node/loop/a.h"', "src/node/loop/a.h"),
            ("src/storage/a.h", '"storage/shared/a.h"', "src/storage/shared/a.h"),
            ("src/storage/a.h", '"instance/a.h"', "src/instance/a.h"),
            ("src/network/a.h", '"storage/a.h"', "src/storage/a.h"),
            ("src/node/a.h", '"support/a.h"', "tests/support/a.h"),
            ("plugins/include/synod/plugins/a.h", '"text.h"', "plugins/text.h"),
            ("plugins/text.h", '"base/time.h"', "src/base/time.h"),
            ("samples/kv/a.h", '"node/a.h"', "src/node/a.h"),
            ("samples/kv/a.h", '"text.h"', "plugins/text.h"),
            ("tools/bench/dump.cc", '"node/a.h"', "src/node/a.h"),
            ("tools/ctl/status.cc", '"node/a.h"', "src/node/a.h"),
        ]:
            with self.subTest(path=path, name=name):
                self.assertEqual(plant(path, f"#include {name}"),
                                 [f"{path}: may not include {target}"])

    def test_new_directory_needs_a_layer(self):
        for path in ("src/extra/a.h", "src/group/extra/a.h", "src/base/extra/a.h"):
            self.assertEqual(plant(path, ""), [f"{path}: is in no layer"])

    def test_class_spread_over_files(self):
        for line in ("Result<int> Group::Stop(int a) {", "Group::~Group() {"):
            self.assertEqual(plant("src/group/b.cc", line),
                             ["src/group/b.cc: defines methods of Group, as src/group/a.cc does"])
        self.assertEqual(plant("src/group/b.cc", "void Other::Call() {\n  Group::Run();"), [])

    def test_third_party_in_public_headers(self):
        for path in ("include/synod/b.h", "plugins/include/synod/plugins/a.h"):
            for name in ("glog/logging.h", "xxhash.h", "asio.hpp", "asio/post.hpp"):
                with self.subTest(path=path, name=name):
                    self.assertEqual(
                        plant(path, f"#include <{name}>"),
                        [f"{path}: is public, and includes the third-party header {name}"])

    def test_impurity_at_any_depth(self):
        for path in ("src/instance/a.h", "src/base/time.h", "include/synod/types.h"):
            for line, what in [
                ("#include <thread>", "the header thread"),
                ("#include <fstream>", "the header fstream"),
                ("#include <sys/socket.h>", "the header sys/socket.h"),
                ("auto t = std::chrono::steady_clock::now();", "steady_clock"),
                ("auto t = ::time(nullptr);", "time"),
                ("int n = 1'000; std::thread t; int m = 2'000;", "thread"),
                ('auto* f = fopen("a", "r");', "fopen"),
                ("int s = socket(2, 1, 0);", "socket"),
            ]:
                with self.subTest(path=path, line=line):
                    self.assertIn(f"{path}: brings {what} into src/instance", plant(path, line))

    def test_impure_header_of_an_allowed_layer(self):
        self.assertEqual(plant("src/instance/a.h", '#include "base/pool.h"'),
                         ["src/base/pool.h: brings the header thread into src/instance"])

    def test_comments_strings_and_members_are_pure(self):
        self.assertEqual(plant("src/instance/a.h", 'Say("thread", vote.time());  // thread'), [])

    def test_program_fails_on_a_violation_or_an_empty_tree(self):
        with tempfile.TemporaryDirectory() as root:
            def run(files):
                for name, text in files.items():
                    Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(root, name).write_text(text)
                done = subprocess.run([sys.executable, "-B", layers.__file__, root],
                                      capture_output=True, text=True, check=False)
                return done.returncode, done.stderr.strip()

            self.assertEqual(run({}), (1, "src/instance: has no files"))
            self.assertEqual(run(CLEAN), (0, ""))
            self.assertEqual(
                run({"src/node/wire/wire.proto": "",
                     "src/group/b.proto": 'import "node/wire/wire.proto";'}),
                (1, "src/group/b.pb.h: may not include src/node/wire/wire.pb.h"))


if __name__ == "__main__":
    unittest.main()
