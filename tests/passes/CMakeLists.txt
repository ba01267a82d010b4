ferrule_test(passes SOURCES optimize_test.cc rewrite_test.cc USES passes testing)
