synod_add_test(instance_test
  SOURCES election_test.cc lost_vote_test.cc malformed_test.cc membership_test.cc parts_test.cc
          random_test.cc replication_test.cc script.cc
  LIBRARIES synod_instance synod_base)
