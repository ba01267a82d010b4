# Fails if the kernels of one instruction set define a function outside their own namespace: the
# linker could hand it to callers on a CPU without those instructions.
execute_process(COMMAND ${NM} --defined-only --extern-only ${OBJECT}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]+" functions "${symbols}")
list(FILTER functions EXCLUDE REGEX "7ferrule3cpu[0-9]+${ISA}[0-9]|__clang_call_terminate")
if(functions)
  message(FATAL_ERROR "Shared with other code: ${functions}")
endif()
