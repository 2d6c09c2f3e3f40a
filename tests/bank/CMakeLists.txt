synod_add_test(bank_test SOURCES bank_test.cc LIBRARIES samples_bank synod::testing test_process)
synod_add_python_test(Bank.Program program_test.py SYNOD_BANK=$<TARGET_FILE:synod-bank>)
