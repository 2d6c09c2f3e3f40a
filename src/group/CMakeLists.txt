synod_add_layer(group
  applier.cc batch.cc committer.cc group.cc group_calls.cc io_loop.cc notifier.cc read_barrier.cc
  read_queue.cc replica.cc)
