# The classes of src/group, one at a time, against the fakes of fakes.h.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
synod_add_test(group_test SOURCES ${sources}
               LIBRARIES synod_group synod_instance synod_base synod_test_support)
