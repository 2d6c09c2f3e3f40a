// The control of no_rtti_test.sh: a subclass that would not link with every LevelDB.
#include <leveldb/env.h>

namespace synod::test {

struct NeedsRtti : leveldb::EnvWrapper {
  ~NeedsRtti() override;
};

NeedsRtti::~NeedsRtti() = default;

}  // namespace synod::test
