synod_add_test(base_test SOURCES system_test.cc values_test.cc LIBRARIES synod_base)
