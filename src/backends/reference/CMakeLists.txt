ferrule_module(reference SOURCES reference_backend.cc reference_step.cc USES ops runtime)
