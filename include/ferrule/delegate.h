/* Ferrule as a TFLite or LiteRT delegate: libferrule_delegate.so. C99.
 *
 *     ferrule_delegate_options options = ferrule_delegate_options_default();
 *     TfLiteDelegate* delegate = ferrule_delegate_create(&options);
 *     interpreter->ModifyGraphWithDelegate(delegate);
 *     ...
 *     ferrule_delegate_delete(delegate);
 *
 * It needs neither TFLite's headers nor libferrule.so. */

#ifndef FERRULE_DELEGATE_H
#define FERRULE_DELEGATE_H

#include <stdint.h>

#define FERRULE_DELEGATE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct TfLiteDelegate;

/* Zero is each member's default. Strings are copied. */
typedef struct ferrule_delegate_options {
  const char* backend;   /* "cpu" or "reference". */
  const char* cache_dir; /* A folder that keeps plans and packed weights between processes. */
  const char* report;    /* The path of a JSON report on where each layer runs. */
  const char* cpus;      /* For the threads to run on, as in "4,5,6,7". */
  int64_t max_workspace; /* Bounds the scratch memory of all threads, in bytes. */
  int32_t threads;       /* By default the interpreter's count, or if it has none, all cores. */
  int32_t tuning;        /* 1 measures algorithms on this machine, 2 tiles too, 3 fusions too. */
  int32_t fast_math;     /* Whether floats may round more loosely. */
  int32_t enable_fp16;   /* Whether convolutions may multiply in float16. */
  int32_t lock_memory;   /* Whether to lock packed weights and working memory in RAM. */
  int32_t verbose;       /* Whether to log what Ferrule took, and each layer that it left. */
  int64_t reserved[16];  /* Zeros. Later options take their place, so the size never changes. */
} ferrule_delegate_options;

FERRULE_DELEGATE_API ferrule_delegate_options ferrule_delegate_options_default(void);

/* NULL stands for the defaults. A failure gives NULL, and its cause on stderr. */
FERRULE_DELEGATE_API struct TfLiteDelegate* ferrule_delegate_create(
    const ferrule_delegate_options* options);

/* Before or after its interpreters are destroyed, once they are no longer used. NULL is ignored. */
FERRULE_DELEGATE_API void ferrule_delegate_delete(struct TfLiteDelegate* delegate);

#ifdef __cplusplus
}
#endif

#endif
