# Run as a script. Writes OUTPUT, which defines build_identity() from PREFIX and the files in SOURCES.
set(hashes)
foreach(source IN LISTS SOURCES)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 hash "${hashes}")

file(WRITE ${OUTPUT} "#include \"engine/build_identity.h\"

std::string_view ferrule::build_identity() { return \"${PREFIX} ${hash}\"; }
")
