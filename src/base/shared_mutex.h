// A readers-writer lock whose use clang checks, like that of Mutex.
#pragma once

#include <shared_mutex>

#include "base/mutex.h"

namespace synod {

class SYNOD_LOCK_ANNOTATION(capability("mutex")) SharedMutex {
 public:
  void Lock() SYNOD_LOCK_ANNOTATION(acquire_capability()) { mutex_.lock(); }
  void Unlock() SYNOD_LOCK_ANNOTATION(release_capability()) { mutex_.unlock(); }
  void LockShared() SYNOD_LOCK_ANNOTATION(acquire_shared_capability()) { mutex_.lock_shared(); }
  void UnlockShared() SYNOD_LOCK_ANNOTATION(release_shared_capability()) { mutex_.unlock_shared(); }

 private:
  std::shared_mutex mutex_;
};

// Lets its scope read the guarded fields, beside other readers.
class SYNOD_LOCK_ANNOTATION(scoped_lockable) ReaderLock {
 public:
  explicit ReaderLock(SharedMutex& mutex) SYNOD_LOCK_ANNOTATION(acquire_shared_capability(mutex))
      : mutex_(mutex) {
    mutex_.LockShared();
  }
  ReaderLock(const ReaderLock&) = delete;
  ReaderLock& operator=(const ReaderLock&) = delete;
  ~ReaderLock() SYNOD_LOCK_ANNOTATION(release_capability()) { mutex_.UnlockShared(); }

 private:
  SharedMutex& mutex_;
};

// Lets its scope change the guarded fields.
class SYNOD_LOCK_ANNOTATION(scoped_lockable) WriterLock {
 public:
  explicit WriterLock(SharedMutex& mutex) SYNOD_LOCK_ANNOTATION(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_.Lock();
  }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock() SYNOD_LOCK_ANNOTATION(release_capability()) { mutex_.Unlock(); }

 private:
  SharedMutex& mutex_;
};

}  // namespace synod
